# Two prompts face the same noise, on the router's model: 100 trials in all.
#   thymus gym run examples/gym/prompts.yaml
trials: 25
concurrency: 2
arms:
  - name: bare
    agent:
      prompt: { user: "{{input}}", max_tokens: 16 }
  - name: instructed
    agent:
      prompt: { system: Answer with the name of the city and nothing else., user: "{{input}}", max_tokens: 16 }
cases:
  - { input: What is the capital of France?, expected: Paris }
  - { input: What is the capital of Japan?, expected: Tokyo }
  - { input: What is the capital of Italy?, expected: Rome }
  - { input: What is the capital of Egypt?, expected: Cairo }
  - { input: What is the capital of Spain?, expected: Madrid }
check: { match: contains }
grid: { noise: [0, 0.5] }
gates:
  - { success_above: 0.7 }
properties: 2
shrink: 8
