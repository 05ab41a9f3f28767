name: stress-test
description: Lag, noise, failing calls and a kill, against thymus itself. What has not opted in is skipped.
hypothesis:
  - lag: { group: thymus.router, at_most: 1000 }
  - breaker: { component: "*" }
abort_unless:
  - lag: { group: thymus.router, at_most: 100000 }
steps:
  - lag: { service: router, records_per_second: 20, duration: 10s }
  - noise: { topic: thymus.test.tasks, count: 600, rate: 60, spread: true, group: thymus.router, within: 1m }
    parallel: true
  - http: { component: "*", status: 500, latency: 200ms, jitter: 100ms, duration: 10s }
    parallel: true
    optional: true
  - kill: { selector: "app.kubernetes.io/name=thymus,app.kubernetes.io/component=router" }
    optional: true
