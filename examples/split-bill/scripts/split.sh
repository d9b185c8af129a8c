#!/bin/sh
# Prints each person's share in cents, and the cents that are left over.
for number in "$1" "$2"; do
  case $number in
    '' | 0* | *[!0-9]*)
      echo "not a whole number above 0: $number" >&2
      exit 2
      ;;
  esac
done
echo "{\"share\": $(($1 / $2)), \"left_over\": $(($1 % $2))}"
