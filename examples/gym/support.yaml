# A Python agent that matches exact words, beside the same one made to forgive typos.
# The gates are the default ones, and the first arm fails them.
#   thymus gym run examples/gym/support.yaml --html report.html
trials: 40
seed: 7
retry: { attempts: 3 }
tools:
  - name: desk
    answers:
      POST /tickets: { id: 1 }
arms:
  - { name: exact, agent: { command: [python3, -S, support.py] } }
  - { name: forgiving, agent: { command: [python3, -S, support.py, --forgiving] } }
cases_file: support.csv
check: { calls: [POST desk/tickets] }
sweep: { noise: [0.1, 0.3, 0.5], drift: [1] }
