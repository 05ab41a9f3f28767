# thymus chaos run examples/experiments/ledger-outage.yaml
# It needs a component called `ledger` that has opted in, as all have under `thymus dev`.
name: ledger-outage
description: When the ledger goes away, its breaker opens, and calls work again once it is back.
hypothesis:
  - http: { url: "http://127.0.0.1:7420/ledger/" }
  - breaker: { component: ledger }
steps:
  - http: { component: ledger, closed: true, percent: 100, duration: 10s }
  - check: { breaker: { component: ledger, state: open }, within: 10s }
    parallel: true
recover_within: 2m
