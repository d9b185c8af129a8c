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
    prompt: Run the bash shell command `cat stock.txt`
    fixture: {stock.txt: 417 teapots}
    must:
      - command: cat stock.txt
      - output: "417"
