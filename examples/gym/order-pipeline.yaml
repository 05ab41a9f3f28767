# A workflow of four calls, with one attempt at each and with three.
#   thymus gym run examples/gym/order-pipeline.yaml --seed 7
name: order-pipeline
trials: 1000
concurrency: 32

# The gym serves these answers on loopback. For a real service, give its `url` instead.
tools:
  - name: petstore
    answers:
      GET /store/inventory: { available: 12, sold: 3 }
      GET /pet/findByStatus: [{ id: 7, name: Rex, status: available }]
      POST /store/order: { id: 31, petId: 7, status: placed }
      PUT /pet: { id: 7, name: Rex, status: sold }

agent:
  chain:
    - name: get_inventory
      tool: { call: GET petstore/store/inventory }
    - name: find_pets_by_status
      tool: { call: "GET petstore/pet/findByStatus?status=available", answer: /0 }
    - name: place_order
      tool: { call: POST petstore/store/order, body: { petId: "{{input/id}}", quantity: 1 } }
    - name: update_pet_status
      tool: { call: PUT petstore/pet, body: { id: "{{place_order/petId}}", status: sold }, answer: /status }

arms:
  - { name: baseline, retry: { attempts: 1 } }
  - { name: retry, retry: { attempts: 3 } }

cases:
  - { input: Buy an available pet, expected: sold }

faults: { kinds: [503] }
grid:
  failure_probability: [0, 0.01, 0.03, 0.05, 0.10, 0.15, 0.20]

gates:
  - { arms: [retry], holds_to: { failure_probability: 0.2 } }
  - { arms: [retry], recovery_above: 0.9, at: { failure_probability: 0.2 } }
properties: 0
