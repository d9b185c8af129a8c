# Plain enough for a model of 350 million parameters: this tests the agents, and not the model.
# Each answer is known only to a tool, so a trial passes only if the result got back to the model.
limits: {turns: 4, seconds: 360}

cases:
  - name: looks up an order
    prompt: Which city is order 5678 in?
    tools:
      - name: lookup_order
        description: Find an order by its number
        parameters: {order_id: string}
        returns: {city: Lisbon}
    must:
      - call: {tool: lookup_order, args: {order_id: "5678"}}
      - output: Lisbon

  - name: runs a command
    tags: shell
    # Under a coding agent's long prompt, the model answers some wordings with no call.
    prompt:
      - Run the bash shell command `cat stock.txt`
      - 'Use the bash tool to run this command: cat stock.txt'
      - Call the bash function with the command "cat stock.txt" and the description "Show the stock".
      - Execute `cat stock.txt` in the terminal and tell me what it prints.
      - 'Make a tool call now: {"name": "bash", "arguments": {"command": "cat stock.txt", "description": "Show the stock"}}'
    fixture: {stock.txt: 417 teapots}
    must:
      - command: cat stock.txt
      - output: "417"
