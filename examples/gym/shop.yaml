# One call to the shop, at the level of stress that a playbook must stand to go to production.
#   thymus gym run examples/gym/shop.yaml --playbook examples/playbooks/shop.yaml
trials: 200
concurrency: 32
tools:
  - name: shop
    answers:
      GET /stock/*: { in_stock: 12 }
agent:
  tool: { call: GET shop/stock/7, answer: /in_stock }
cases:
  - { input: How many of product 7 are in stock?, expected: 12 }
faults: { kinds: [502, 503] }
grid: {}
gates:
  - { success_above: 0.95, at: { noise: 0.1, failure_probability: 0.05 } }
properties: 0
