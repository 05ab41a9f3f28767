name: shop
rules:
- id: payment
  why: A payment that may have gone through is for a person to check.
  when:
    call:
    - POST bank/payments/*
    status:
    - 5xx
  then:
    strategy: escalate
- id: locked
  why: Wait for the transaction.
  when:
    like:
    - database locked
  then:
    strategy: wait_for_lock
    max_wait: 10s
- id: slow-agent
  when:
    like:
    - agent timeout
  then:
    strategy: hand_off
    timeout: 5m
- id: reset
  when:
    like:
    - 'ConnectionResetError: [Errno 104] Connection reset by peer'
  then:
    strategy: retry
    max_retries: 3
- id: away
  when:
    component:
    - shop
    status:
    - 429
    - 5xx
  then:
    strategy: retry
    max_retries: 4
    delay: 50ms
    otherwise:
      strategy: failover
