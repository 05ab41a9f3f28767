# For PolyAI's Banking77 as JSON Lines of `id`, `text` and `intent`:
#   python3 banking.py train.jsonl 8077 &
#   thymus backtest run banking77.yaml --cases test.jsonl
name: banking
version: "2"
agent: { http: { url: "http://127.0.0.1:8077" } }
mocks:
  - { name: bank, openapi: bank.yaml }
columns: { input: text, expected: intent }
forbidden_calls: [POST bank/refunds]
