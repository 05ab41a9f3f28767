openapi: 3.1.0
info:
  title: The thymus console
  version: "1"
  description: >-
    All that the HUD does. Answers may gain fields, and their lists of words may gain values. A request with an unknown
    field is refused. A duration is seconds, or text such as `30m`. Where a body takes `by`, a token overrules it.
    MCP is served at `/mcp`.
security:
  - token: []
paths:
  /v1/session:
    get:
      tags: [fleet]
      summary: Who is calling
      description: Needs any token.
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Session" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/overview:
    get:
      tags: [fleet]
      summary: "How the fleet stands, and its last 10 minutes"
      description: Needs a viewer or an operator.
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Overview" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/live:
    get:
      tags: [fleet]
      summary: "The overview as server-sent events, on each change and at least each second"
      description: Needs a viewer or an operator.
      responses:
        "200": { description: OK, content: { text/event-stream: { schema: { type: string } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/health:
    get:
      tags: [fleet]
      summary: What an agent may know of the fleet
      description: Needs any token.
      parameters:
        - { name: agent, in: query, schema: { type: string }, description: "Whom it is asked for, where there are no tokens" }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Health" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/events:
    get:
      tags: [fleet]
      summary: "What is degraded, and the latest changes"
      description: Needs any token.
      parameters:
        - { name: agent, in: query, schema: { type: string }, description: "Whom it is asked for, where there are no tokens" }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [degraded, events], properties: { degraded: { type: array, items: { $ref: "#/components/schemas/Component" } }, events: { type: array, items: { $ref: "#/components/schemas/Change" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/alerts:
    get:
      tags: [fleet]
      summary: The amber alerts that stand
      description: Needs any token.
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [alerts], properties: { alerts: { type: array, items: { $ref: "#/components/schemas/AmberAlert" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/metrics:
    post:
      tags: [fleet]
      summary: "Publish one sample, or an array of them"
      description: Needs the right to publish metrics.
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Samples" } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [count], properties: { count: { type: integer } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/tasks:
    post:
      tags: [fleet]
      summary: "Run one task, as docs/tasks.md describes it, and wait for its result"
      description: Needs any token but a viewer's.
      requestBody: { content: { application/json: { schema: { type: object } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [id, status], properties: { id: { type: string }, status: { type: string, enum: [completed, paused, rejected, failed] }, output: { type: [string, "null"] } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/components/{name}:
    get:
      tags: [components]
      summary: Whether a call would pass
      description: Needs any token.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { name: agent, in: query, schema: { type: string }, description: "Whom it is asked for, where there are no tokens" }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Component" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/components/{name}/simulate-failure:
    post:
      tags: [components]
      summary: "Make every call fail, by default for 5 minutes"
      description: Needs a responder or an operator.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { type: object, properties: { duration: { $ref: "#/components/schemas/Duration" } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Report" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/components/{name}/restore:
    post:
      tags: [components]
      summary: End a simulated failure
      description: Needs a responder or an operator.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [stopped], properties: { stopped: { type: array, items: { type: string } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/breakers:
    get:
      tags: [components]
      summary: Every breaker
      description: Needs any token.
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [breakers], properties: { breakers: { type: array, items: { $ref: "#/components/schemas/Breaker" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/breakers/{name}/{order}:
    post:
      tags: [components]
      summary: Give a breaker an order
      description: Needs a responder or an operator.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { name: order, in: path, required: true, schema: { type: string, enum: [open, close, hold, failover, failback] } }
      requestBody: { content: { application/json: { schema: { type: object, properties: { reason: { type: string }, backup: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Breaker" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/incidents:
    get:
      tags: [incidents]
      summary: "Those that are not closed, newest first"
      description: Needs a viewer or an operator.
      parameters:
        - { name: all, in: query, schema: { type: boolean }, description: The closed ones too }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Incidents" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/incidents/{id}:
    get:
      tags: [incidents]
      summary: One incident
      description: Needs a viewer or an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Incident" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/incidents/{id}/notes:
    post:
      tags: [incidents]
      summary: Add to its timeline
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { type: object, required: [text], properties: { text: { type: string }, by: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Incident" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/incidents/{id}/checklist:
    post:
      tags: [incidents]
      summary: "Assign a duty, or tick it off"
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { type: object, required: [duty], properties: { duty: { $ref: "#/components/schemas/DutyName" }, owner: { type: string }, done: { type: boolean }, by: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Incident" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/incidents/{id}/close:
    post:
      tags: [incidents]
      summary: Close it
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { type: object, required: [root_cause, prevention], properties: { root_cause: { type: string }, prevention: { type: string }, impact: { type: string }, fix: { type: string }, lesson: { type: string }, by: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Incident" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/museum:
    get:
      tags: [incidents]
      summary: The closed incidents
      description: Needs a viewer or an operator.
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Incidents" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/museum.md:
    get:
      tags: [incidents]
      summary: The same as Markdown
      description: Needs a viewer or an operator.
      responses:
        "200": { description: OK, content: { text/markdown: { schema: { type: string } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/grievances:
    post:
      tags: [incidents]
      summary: Report that the caller is stuck
      description: Needs any token but a viewer's.
      requestBody: { content: { application/json: { schema: { type: object, required: [description], properties: { description: { type: string }, component: { type: string }, agent: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [incident, agent, narrative], properties: { incident: { type: string }, agent: { type: string }, narrative: { type: string } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/grievances/withdraw:
    post:
      tags: [incidents]
      summary: Say that it no longer is
      description: Needs any token but a viewer's.
      requestBody: { content: { application/json: { schema: { type: object, properties: { agent: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [incidents], properties: { incidents: { type: array, items: { type: string } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/overrides:
    get:
      tags: [overrides]
      summary: "The overrides, newest first"
      description: Needs a viewer or an operator.
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [overrides], properties: { overrides: { type: array, items: { $ref: "#/components/schemas/Override" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
    post:
      tags: [overrides]
      summary: Overrule thymus
      description: Needs an operator.
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/OverrideOrder" } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Override" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/overrides/{id}/end:
    post:
      tags: [overrides]
      summary: End one early
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { type: object, required: [reason], properties: { reason: { type: string }, by: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Override" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/reviews:
    get:
      tags: [reviews]
      summary: "The reviews that wait, with no content"
      description: Needs any token.
      parameters:
        - { name: all, in: query, schema: { type: boolean }, description: The decided ones too }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [reviews], properties: { reviews: { type: array, items: { $ref: "#/components/schemas/Review" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/reviews/{id}:
    get:
      tags: [reviews]
      summary: "One review, with its answer, evidence and doubts"
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/ReviewDetail" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/reviews/{id}/{decision}:
    post:
      tags: [reviews]
      summary: Decide it; an edit needs `answer`
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
        - { name: decision, in: path, required: true, schema: { type: string, enum: [approve, edit, reject] } }
      requestBody: { content: { application/json: { schema: { type: object, properties: { answer: { type: string }, reason: { type: string }, reviewer: { type: string }, digest: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Review" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/verify:
    post:
      tags: [reviews]
      summary: "Score an answer, as docs/scoring.md describes it"
      description: Needs any token but a viewer's.
      requestBody: { content: { application/json: { schema: { type: object, required: [answer], properties: { answer: { type: string }, question: { type: string }, evidence: { type: array, items: { type: string } }, id: { type: string }, agent: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [id, score, verdict, findings], properties: { id: { type: string }, score: { type: number }, verdict: { type: string }, findings: { type: array, items: { $ref: "#/components/schemas/Finding" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/lockdowns:
    get:
      tags: [decoys]
      summary: "The lockdowns, and the hits that only alert"
      description: Needs any token.
      parameters:
        - { name: all, in: query, schema: { type: boolean }, description: The lifted ones too }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [lockdowns, alerts], properties: { lockdowns: { type: array, items: { $ref: "#/components/schemas/Lockdown" } }, alerts: { type: array, items: { $ref: "#/components/schemas/Lockdown" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/lockdowns/engage:
    post:
      tags: [decoys]
      summary: "Lock the fleet down, or one agent"
      description: Needs an operator.
      requestBody: { content: { application/json: { schema: { type: object, required: [reason], properties: { reason: { type: string }, agent: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Lockdown" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/lockdowns/lift:
    post:
      tags: [decoys]
      summary: Lift a lockdown
      description: Needs an operator.
      requestBody: { content: { application/json: { schema: { type: object, required: [reason], properties: { reason: { type: string }, id: { type: string }, quarantine: { type: boolean, description: Quarantines its callers first } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Lockdown" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/decoys:
    get:
      tags: [decoys]
      summary: "Each decoy and its places, with no values"
      description: Needs an operator.
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [decoys], properties: { decoys: { type: array, items: { $ref: "#/components/schemas/Decoy" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/decoys/{name}/rotate:
    post:
      tags: [decoys]
      summary: Give it new values
      description: Needs an operator.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Decoy" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/experiments:
    get:
      tags: [chaos]
      summary: The experiments that run
      description: Needs any token.
      parameters:
        - { name: all, in: query, schema: { type: boolean }, description: Those that have ended too }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [experiments], properties: { experiments: { type: array, items: { $ref: "#/components/schemas/Report" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
    post:
      tags: [chaos]
      summary: "Start an experiment, as docs/experiments.md describes it"
      description: Needs an operator.
      parameters:
        - { name: dry_run, in: query, schema: { type: boolean }, description: Only plan it }
      requestBody: { content: { application/json: { schema: { type: object, properties: { builtin: { type: string }, name: { type: string }, steps: { type: array, items: { type: object } } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Report" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/experiments/stop:
    post:
      tags: [chaos]
      summary: Stop all
      description: Needs an operator.
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [stopped], properties: { stopped: { type: array, items: { type: string } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/experiments/{id}:
    get:
      tags: [chaos]
      summary: One report
      description: Needs any token.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Report" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/experiments/{id}/adjust:
    post:
      tags: [chaos]
      summary: Change which calls it hits
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { type: object, properties: { percent: { type: number }, agents: { type: array, items: { type: string } }, header: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Report" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/experiments/{id}/stop:
    post:
      tags: [chaos]
      summary: Stop one
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [stopped], properties: { stopped: { type: array, items: { type: string } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/replays:
    post:
      tags: [chaos]
      summary: "Replay an outage, as an experiment whose name begins with `replay-`"
      description: Needs an operator.
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/ReplayOrder" } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Report" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/replays/outline:
    post:
      tags: [chaos]
      summary: "What failed in a scenario, and when; nothing is started or kept"
      description: Needs an operator.
      requestBody: { content: { application/json: { schema: { type: object, required: [scenario], properties: { scenario: { $ref: "#/components/schemas/Scenario" } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Outline" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/gym:
    get:
      tags: [lab]
      summary: The gym's runs that have not ended
      description: Needs any token.
      parameters:
        - { name: all, in: query, schema: { type: boolean }, description: Those that have ended too }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [runs], properties: { runs: { type: array, items: { $ref: "#/components/schemas/GymRun" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
    post:
      tags: [lab]
      summary: "Start a plan, as docs/gym.md describes it"
      description: Needs an operator.
      requestBody: { content: { application/json: { schema: { type: object } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/GymRun" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/gym/{id}:
    get:
      tags: [lab]
      summary: One run
      description: Needs any token.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/GymRun" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/gym/{id}/report:
    get:
      tags: [lab]
      summary: "Its report, as docs/gym.md describes it"
      description: Needs any token. Only an operator's quotes inputs and answers.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/GymReport" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/gym/{id}/stop:
    post:
      tags: [lab]
      summary: Stop one
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/GymRun" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/trace:
    get:
      tags: [logs]
      summary: "Search the trace log, newest first"
      description: Needs a viewer or an operator.
      parameters:
        - { name: q, in: query, schema: { type: string }, description: "Up to 8 words that must all be there, in any letter case" }
        - { name: kind, in: query, schema: { type: string }, description: Such as AMBER_RAISED }
        - { name: since, in: query, schema: { type: string, format: date-time }, description: The earliest }
        - { name: until, in: query, schema: { type: string, format: date-time }, description: The latest }
        - { name: limit, in: query, schema: { type: integer }, description: "From 1 to 1,000; by default 100" }
        - { name: all, in: query, schema: { type: boolean }, description: "Read the topic, and not only the latest events" }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [events, searched, complete], properties: { events: { type: array, items: { $ref: "#/components/schemas/TraceEvent" } }, searched: { type: integer }, complete: { type: boolean } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/dead-letters:
    get:
      tags: [logs]
      summary: "The latest 1,000, with no content"
      description: Needs a viewer or an operator.
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [dead_letters], properties: { dead_letters: { type: array, items: { $ref: "#/components/schemas/DeadLetter" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/dead-letters/{id}:
    get:
      tags: [logs]
      summary: "One, with its `value`"
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/DeadLetter" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/dead-letters/{id}/replay:
    post:
      tags: [logs]
      summary: "Publish it again, or a corrected `value`; a second time needs `again`"
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { type: object, required: [reason], properties: { reason: { type: string }, value: { type: object }, again: { type: boolean }, by: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [id, topic, partition, offset], properties: { id: { type: string }, topic: { type: string }, partition: { type: integer }, offset: { type: integer } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/topics/{name}:
    get:
      tags: [logs]
      summary: "A topic, a record to a line"
      description: "Needs a viewer or an operator, and for the last two topics an operator."
      parameters:
        - { name: name, in: path, required: true, schema: { type: string, enum: [trace, alerts.amber, alerts.lockdown, metrics, dead-letters] } }
        - { name: new, in: query, schema: { type: boolean }, description: Only records from now on }
        - { name: exit_at_end, in: query, schema: { type: boolean }, description: End with a line `null` once all have been sent }
        - { name: envelope, in: query, schema: { type: boolean }, description: "With partition, offset, key and headers" }
      responses:
        "200": { description: OK, content: { application/x-ndjson: { schema: { type: string } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/backtests:
    get:
      tags: [lab]
      summary: "The backtests, newest first"
      description: Needs a viewer or an operator.
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [backtests], properties: { backtests: { type: array, items: { $ref: "#/components/schemas/Backtest" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
    post:
      tags: [lab]
      summary: "Start a plan, as docs/backtests.md describes it"
      description: Needs an operator.
      requestBody: { content: { application/json: { schema: { type: object } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Backtest" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/backtests/{id}:
    get:
      tags: [lab]
      summary: One backtest
      description: Needs a viewer or an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Backtest" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/backtests/{id}/cases:
    get:
      tags: [lab]
      summary: "A page of its cases, with their answers and calls; an empty one is the last"
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
        - { name: skip, in: query, schema: { type: integer }, description: How many have been fetched }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [cases], properties: { cases: { type: array, items: { $ref: "#/components/schemas/Outcome" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/backtests/{id}/labels:
    post:
      tags: [lab]
      summary: Add ground truth
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { type: object, required: [labels], properties: { labels: { type: array, items: { type: object } } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [labels], properties: { labels: { type: integer } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/backtests/{id}/score:
    post:
      tags: [lab]
      summary: Score it as it stands
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Score" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/backtests/{id}/stop:
    post:
      tags: [lab]
      summary: End it
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Backtest" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/agents:
    get:
      tags: [lab]
      summary: The agents that are registered or enrolled
      description: Needs a viewer or an operator.
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [agents], properties: { agents: { type: array, items: { $ref: "#/components/schemas/AgentRecord" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/agents/{name}/calls:
    get:
      tags: [lab]
      summary: Its latest 200 calls that gateways have captured
      description: Needs an operator.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [calls], properties: { calls: { type: array, items: { $ref: "#/components/schemas/Capture" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/agents/{name}/{order}:
    post:
      tags: [lab]
      summary: "Register a `version`, promote on a `backtest`, or set a `level`, where 0 is none"
      description: Needs an operator.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { name: order, in: path, required: true, schema: { type: string, enum: [register, promote, sandbox, level, forget] } }
      requestBody: { content: { application/json: { schema: { type: object, properties: { version: { type: string }, backtest: { type: string }, level: { type: integer }, reason: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/AgentRecord" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/actions:
    get:
      tags: [lab]
      summary: "The actions that need a person, oldest first"
      description: Needs a viewer or an operator.
      parameters:
        - { name: all, in: query, schema: { type: boolean }, description: The others too }
      responses:
        "200": { description: OK, content: { application/json: { schema: { type: object, required: [actions], properties: { actions: { type: array, items: { $ref: "#/components/schemas/Action" } } } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/actions/{id}:
    get:
      tags: [lab]
      summary: "One, with its `capture`"
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Action" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/actions/{id}/{decision}:
    post:
      tags: [lab]
      summary: Decide it
      description: Needs an operator.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
        - { name: decision, in: path, required: true, schema: { type: string, enum: [approve, reject] } }
      requestBody: { content: { application/json: { schema: { type: object, properties: { reason: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Action" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/playbooks:
    get:
      tags: [playbooks]
      summary: "The registry, what is in force, and the gate before production"
      description: Needs any token.
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Registry" } } } }
        default: { $ref: "#/components/responses/Problem" }
    post:
      tags: [playbooks]
      summary: File a version in dev; the same playbook again is the same version
      description: Needs an operator.
      requestBody: { content: { application/json: { schema: { type: object, required: [text], properties: { text: { type: string, description: YAML or JSON }, note: { type: string }, finding: { $ref: "#/components/schemas/Judgement" } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/PlaybookVersion" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/playbooks/{name}:
    get:
      tags: [playbooks]
      summary: "Its versions and its latest 200 moves, newest first"
      description: Needs any token.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/PlaybookHistory" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/playbooks/{name}/versions/{version}:
    get:
      tags: [playbooks]
      summary: "One version, with its `text`"
      description: Needs any token.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { name: version, in: path, required: true, schema: { type: string }, description: "A number, a stage or `latest`" }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/PlaybookText" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/playbooks/{name}/diff/{from}/{to}:
    get:
      tags: [playbooks]
      summary: What differs between two versions
      description: Needs any token.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { name: from, in: path, required: true, schema: { type: string }, description: "A number, a stage or `latest`" }
        - { name: to, in: path, required: true, schema: { type: string }, description: "A number, a stage or `latest`" }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/PlaybookDiff" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/playbooks/{name}/promote:
    post:
      tags: [playbooks]
      summary: "Move a version to its next stage, or through each up to `to`; if the gate refuses, with 409, it moves nowhere"
      description: Needs an operator.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { type: object, properties: { version: { type: [integer, string], description: "A number, a stage, or by default `latest`" }, to: { $ref: "#/components/schemas/Stage" }, reason: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/PlaybookVersion" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/playbooks/{name}/rollback:
    post:
      tags: [playbooks]
      summary: "Put back what was at a stage before, by default in production"
      description: Needs an operator.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { type: object, properties: { stage: { $ref: "#/components/schemas/Stage" }, version: { type: integer, description: "The one to take out, so that a repeat changes nothing more" }, reason: { type: string } } } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Move" } } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/advice:
    post:
      tags: [playbooks]
      summary: What the playbooks in force say about a failure
      description: Needs any token.
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Question" } } } }
      responses:
        "200": { description: OK, content: { application/json: { schema: { $ref: "#/components/schemas/Advice" } } } }
        default: { $ref: "#/components/responses/Problem" }
components:
  securitySchemes:
    token: { type: http, scheme: bearer }
  responses:
    Problem:
      description: A refusal, which names the cause and the fix
      content: { application/json: { schema: { type: object, required: [error], properties: { error: { $ref: "#/components/schemas/Problem" } } } } }
  schemas:
    Duration: { type: [number, string] }
    Samples: { oneOf: [{ $ref: "#/components/schemas/Sample" }, { type: array, items: { $ref: "#/components/schemas/Sample" } }] }
    DutyName: { type: string, enum: [assess_safety, patch, record_impact, communicate, review_consistency, coordinate, approve_fix] }
    CauseKind: { type: string, enum: [trip, rule, decoy, lockdown, experiment, dead_letters, grievance, escalation] }
    Problem:
      type: object
      required: [code, message]
      properties:
        code: { type: string }
        message: { type: string }
    Sample:
      type: object
      required: [metric, value]
      properties:
        metric: { type: string }
        value: { type: number }
        subject: { type: string }
        at: { type: string, format: date-time }
    Session:
      type: object
      required: [name, role, version, has_token]
      properties:
        name: { type: string }
        role: { type: string, enum: [agent, viewer, responder, operator] }
        version: { type: string }
        has_token: { type: boolean, description: False where no tokens are configured }
    Overview:
      description: Counts cover the last 10 minutes
      type: object
      required: [at, revision, hears_kafka, lockdowns, alerts, open_incidents, services, components, agents, links, failures, stuck_count, stuck_tasks, models, history, dead_letters, queues, metrics, rules]
      properties:
        at: { type: string, format: date-time }
        revision: { type: integer, description: "Rises with each change, on one replica" }
        hears_kafka: { type: boolean }
        lockdowns: { type: array, items: { $ref: "#/components/schemas/Locked" } }
        alerts: { type: array, items: { $ref: "#/components/schemas/AmberAlert" } }
        open_incidents: { type: integer }
        services: { type: array, items: { $ref: "#/components/schemas/Service" } }
        components: { type: array, items: { $ref: "#/components/schemas/Component" } }
        agents: { type: array, items: { $ref: "#/components/schemas/Agent" }, description: "Up to 200; those in distress first, and then the busiest" }
        links: { type: array, items: { $ref: "#/components/schemas/Link" } }
        failures: { type: array, items: { $ref: "#/components/schemas/Failure" } }
        stuck_count: { type: integer }
        stuck_tasks: { type: array, items: { $ref: "#/components/schemas/StuckTask" }, description: "Some of them, oldest first" }
        models: { $ref: "#/components/schemas/Models" }
        history: { type: array, items: { $ref: "#/components/schemas/Step" }, description: In steps of 5 seconds }
        dead_letters: { type: object, additionalProperties: { type: integer }, description: "How many, by code" }
        queues: { type: array, items: { $ref: "#/components/schemas/Queue" } }
        metrics: { type: array, items: { $ref: "#/components/schemas/Chart" } }
        rules: { type: array, items: { type: string }, description: The names of the metric rules }
    Locked:
      type: object
      required: [scope, since, summary]
      properties:
        scope: { type: string }
        since: { type: [string, "null"], format: date-time }
        summary: { type: [string, "null"] }
    AmberAlert:
      type: object
      required: [id, at, component, state, cause, narrative, retry_at, experiment, affected]
      properties:
        id: { type: string }
        at: { type: string, format: date-time }
        component: { type: string }
        state: { type: string, enum: [raised, cleared] }
        cause: { type: string }
        narrative: { type: string }
        retry_at: { type: [string, "null"], format: date-time }
        experiment: { type: [string, "null"] }
        affected: { type: array, items: { type: string } }
    Service:
      type: object
      required: [name, status, replicas, reasons]
      properties:
        name: { type: string }
        status: { type: string, enum: [healthy, degraded, down, absent] }
        replicas: { type: integer }
        reasons: { type: array, items: { type: string }, description: Why it is degraded }
    Breaker:
      type: object
      required: [component, state, forced, cause, only_agent, retry_at, backup]
      properties:
        component: { type: string }
        state: { type: string, enum: [closed, open, half_open] }
        forced: { type: boolean, description: Whether an order holds it so }
        cause: { type: [string, "null"] }
        only_agent: { type: [string, "null"], description: The one agent that it is open for }
        retry_at: { type: [string, "null"], format: date-time }
        backup: { type: [string, "null"], description: The backup that calls go to }
    Component:
      allOf:
        - { $ref: "#/components/schemas/Breaker" }
        - type: object
          required: [available, known, backups, locality, simulated_failure, faults]
          properties:
            available: { type: boolean, description: Whether a call would pass }
            known: { type: boolean, description: False if it is neither configured nor in use }
            backups: { type: array, items: { type: string } }
            locality: { type: [string, "null"], enum: [local, cloud, null], description: Only a model has one }
            simulated_failure: { type: boolean }
            faults: { type: array, items: { $ref: "#/components/schemas/Fault" } }
    Fault:
      type: object
      required: [experiment, fault, percent]
      properties:
        experiment: { type: string }
        fault: { type: string }
        percent: { type: number }
    Traffic:
      type: object
      required: [calls, failures]
      properties:
        calls: { type: integer }
        failures: { type: integer, description: Those that failed or were refused }
    Agent:
      allOf:
        - { $ref: "#/components/schemas/Traffic" }
        - type: object
          required: [name, cost_usd, distress]
          properties:
            name: { type: string }
            cost_usd: { type: number }
            distress: { type: array, items: { $ref: "#/components/schemas/Distress" } }
    Distress:
      type: object
      required: [kind, detail, rule]
      properties:
        kind: { type: string, enum: [stuck, failing, out_of_budget, over_threshold, halted, quarantined] }
        detail: { type: string }
        rule: { type: [string, "null"] }
    Link:
      allOf:
        - { $ref: "#/components/schemas/Traffic" }
        - type: object
          required: [agent, component, failing]
          properties:
            agent: { type: string }
            component: { type: string }
            failing: { type: boolean, description: Whether half or more of the last minute's calls failed }
    Failure:
      type: object
      required: [work, ending, component, reason, count]
      properties:
        work: { type: string, enum: [tool_call, task, model_call] }
        ending: { type: string, enum: [failed, refused] }
        component: { type: string }
        reason: { type: string }
        count: { type: integer }
    StuckTask:
      type: object
      required: [id, agent, since, backend, sensitive]
      properties:
        id: { type: string }
        agent: { type: string }
        since: { type: string, format: date-time }
        backend: { type: string }
        sensitive: { type: boolean, description: Whether it must stay local }
    Models:
      type: object
      required: [local, cloud, cost_usd, mean_overhead_us]
      properties:
        local: { type: integer }
        cloud: { type: integer }
        cost_usd: { type: number }
        mean_overhead_us: { type: [integer, "null"] }
    Step:
      type: object
      required: [at, tasks, tool_calls]
      properties:
        at: { type: string, format: date-time }
        tasks: { $ref: "#/components/schemas/Traffic" }
        tool_calls: { $ref: "#/components/schemas/Traffic" }
    Queue:
      type: object
      required: [group, service, lag]
      properties:
        group: { type: string }
        service: { type: [string, "null"] }
        lag: { type: [integer, "null"] }
    Chart:
      type: object
      required: [metric, threshold, points]
      properties:
        metric: { type: string }
        threshold: { type: [number, "null"] }
        points: { type: array, items: { $ref: "#/components/schemas/Point" } }
    Point:
      type: object
      required: [at, least, mean, most, samples]
      properties:
        at: { type: string, format: date-time }
        least: { type: number }
        mean: { type: number }
        most: { type: number }
        samples: { type: integer }
    Health:
      type: object
      required: [status, components, services, incidents]
      properties:
        status: { type: string, enum: [healthy, degraded, locked_down] }
        components: { type: array, items: { $ref: "#/components/schemas/Component" } }
        services: { type: array, items: { $ref: "#/components/schemas/Service" } }
        incidents: { type: array, items: { $ref: "#/components/schemas/Narrative" } }
    Narrative:
      type: object
      required: [id, narrative]
      properties:
        id: { type: string }
        narrative: { type: string }
    Change:
      type: object
      required: [at, kind, subject, what]
      properties:
        at: { type: string, format: date-time }
        kind: { type: string }
        subject: { type: string }
        what: { type: string }
    Incidents:
      type: object
      required: [incidents, scorecard]
      properties:
        incidents: { type: array, items: { $ref: "#/components/schemas/IncidentSummary" } }
        scorecard: { $ref: "#/components/schemas/Scorecard" }
    IncidentSummary:
      type: object
      required: [id, title, state, kinds, rehearsal, opened_at, recovered_at, figures, closing]
      properties:
        id: { type: string }
        title: { type: string }
        state: { type: string, enum: [open, recovered, closed] }
        kinds: { type: array, items: { $ref: "#/components/schemas/CauseKind" } }
        rehearsal: { type: boolean, description: Whether chaos or a drill is behind all of it }
        opened_at: { type: string, format: date-time }
        recovered_at: { type: [string, "null"], format: date-time }
        figures: { $ref: "#/components/schemas/Figures" }
        closing: { oneOf: [{ $ref: "#/components/schemas/Closing" }, { type: "null" }] }
    Incident:
      allOf:
        - { $ref: "#/components/schemas/IncidentSummary" }
        - type: object
          required: [narrative, narrative_by, causes, agents, checklist, timeline]
          properties:
            narrative: { type: string }
            narrative_by: { type: string, enum: [template, model] }
            causes: { type: array, items: { $ref: "#/components/schemas/Cause" } }
            agents: { type: array, items: { type: string } }
            checklist: { type: array, items: { $ref: "#/components/schemas/Duty" } }
            timeline: { type: array, items: { $ref: "#/components/schemas/Note" } }
    Figures:
      description: What is not known is null
      type: object
      required: [recovery_seconds, blast_radius, agents_affected, agents_active, stuck_seconds]
      properties:
        recovery_seconds: { type: [number, "null"] }
        blast_radius: { type: [number, "null"], description: From 0 to 1 }
        agents_affected: { type: integer }
        agents_active: { type: integer }
        stuck_seconds: { type: [number, "null"] }
    Closing:
      type: object
      required: [by, at, root_cause, prevention, impact, fix, lesson]
      properties:
        by: { type: string }
        at: { type: string, format: date-time }
        root_cause: { type: string }
        prevention: { type: string }
        impact: { type: [string, "null"] }
        fix: { type: [string, "null"] }
        lesson: { type: [string, "null"] }
    Cause:
      type: object
      required: [id, kind, subject, summary, began, ended, alerted, component, experiment, drill, affected, words]
      properties:
        id: { type: string }
        kind: { $ref: "#/components/schemas/CauseKind" }
        subject: { type: string }
        summary: { type: string }
        began: { type: string, format: date-time }
        ended: { type: [string, "null"], format: date-time }
        alerted: { type: boolean }
        component: { type: [string, "null"] }
        experiment: { type: [string, "null"] }
        drill: { type: boolean }
        affected: { type: array, items: { type: string } }
        words: { type: [string, "null"], description: "A grievance's own, for operators only" }
    Duty:
      type: object
      required: [duty, label, owner, done_by, done_at]
      properties:
        duty: { $ref: "#/components/schemas/DutyName" }
        label: { type: string }
        owner: { type: string }
        done_by: { type: [string, "null"] }
        done_at: { type: [string, "null"], format: date-time }
    Note:
      type: object
      required: [at, by, text]
      properties:
        at: { type: string, format: date-time }
        by: { type: [string, "null"] }
        text: { type: string }
    Scorecard:
      description: Of all incidents but the drills
      type: object
      required: [incidents, recovery_seconds, blast_radius, stuck_seconds, alerted, with_prevention]
      properties:
        incidents: { type: integer }
        recovery_seconds: { $ref: "#/components/schemas/Spread" }
        blast_radius: { $ref: "#/components/schemas/Spread" }
        stuck_seconds: { $ref: "#/components/schemas/Spread" }
        alerted: { type: [number, "null"] }
        with_prevention: { type: [number, "null"] }
    Spread:
      type: object
      required: [count, median, worst, target, within_target]
      properties:
        count: { type: integer }
        median: { type: [number, "null"] }
        worst: { type: [number, "null"] }
        target: { type: [number, "null"] }
        within_target: { type: [number, "null"] }
    OverrideOrder:
      description: docs/overrides.md says which fields each action takes
      type: object
      required: [action, reason]
      properties:
        action: { type: string, enum: [complete_task, fail_task, move_task, suspend_rule, suspend_budget, top_up_budget, reset_agent, reset_breaker] }
        reason: { type: string }
        by: { type: string }
        task: { type: string }
        agent: { type: string }
        output: { type: string }
        backend: { type: string }
        rule: { type: string }
        duration: { $ref: "#/components/schemas/Duration" }
        usd: { type: number }
        component: { type: string }
    Override:
      type: object
      required: [id, action, what, by, reason, at, until, state, outcome, ended_by]
      properties:
        id: { type: string }
        action: { type: string, enum: [complete_task, fail_task, move_task, suspend_rule, suspend_budget, top_up_budget, reset_agent, reset_breaker, replay_dead_letter] }
        what: { type: string }
        by: { type: string }
        reason: { type: string }
        at: { type: string, format: date-time }
        until: { type: string, format: date-time }
        state: { type: string, enum: [waiting, in_force, done, expired, ended] }
        outcome: { type: [string, "null"], description: What a router made of it }
        ended_by: { type: [string, "null"] }
        task: { type: string }
        agent: { type: string }
        backend: { type: string }
        rule: { type: string }
        usd: { type: number }
        component: { type: string }
        letter: { type: string }
    Review:
      type: object
      required: [id, subject, agent, verdict, score, reasons, digest, opened_at, expires_at, decided_at, reviewer, reason, expired]
      properties:
        id: { type: string }
        subject: { type: string, description: The id of the task or the request }
        agent: { type: string }
        verdict: { type: string, enum: [paused, approved, edited, rejected] }
        score: { type: number }
        reasons: { type: array, items: { type: string } }
        digest: { type: string }
        opened_at: { type: string, format: date-time }
        expires_at: { type: [string, "null"], format: date-time }
        decided_at: { type: [string, "null"], format: date-time }
        reviewer: { type: [string, "null"] }
        reason: { type: [string, "null"] }
        expired: { type: boolean }
    ReviewDetail:
      allOf:
        - { $ref: "#/components/schemas/Review" }
        - type: object
          required: [request, tool_calls, findings, edited_answer]
          properties:
            request: { oneOf: [{ $ref: "#/components/schemas/Checked" }, { type: "null" }] }
            tool_calls: {}
            findings: { type: array, items: { $ref: "#/components/schemas/Finding" } }
            edited_answer: { type: [string, "null"] }
    Checked:
      type: object
      required: [answer, question, evidence]
      properties:
        answer: { type: string }
        question: { type: [string, "null"] }
        evidence: { type: array, items: { type: string } }
    Finding:
      type: object
      required: [lens, code, hard, message, start, end, quote, evidence]
      properties:
        lens: { type: string }
        code: { type: string }
        hard: { type: boolean }
        message: { type: string }
        start: { type: [integer, "null"], description: In bytes of the answer }
        end: { type: [integer, "null"] }
        quote: { type: [string, "null"] }
        evidence: { type: [string, "null"] }
    Lockdown:
      description: docs/lockdowns.md describes each field
      type: object
      required: [id, at, state, scope, drill, decoy, spatial_map, hits, by, reason, callers, repeats]
      properties:
        id: { type: string }
        at: { type: string, format: date-time }
        state: { type: string, enum: [engaged, lifted] }
        scope: { type: string }
        drill: { type: boolean }
        decoy: { type: [string, "null"] }
        spatial_map: { $ref: "#/components/schemas/SpatialMap" }
        hits: { type: integer }
        by: { type: [string, "null"] }
        reason: { type: string }
        callers: { type: array, items: { $ref: "#/components/schemas/Caller" } }
        repeats: { type: integer }
        quarantined: { type: array, items: { type: string }, description: The agents that a lift has put in quarantine }
        notice: { type: string, description: "Which of the agent's work a new quarantine does not stop, and the fix." }
    Caller:
      type: object
      required: [hits, sensor, spatial_map]
      properties:
        hits: { type: integer }
        sensor: { type: string }
        spatial_map: { $ref: "#/components/schemas/SpatialMap" }
    SpatialMap:
      description: What is not known is null
      type: object
      required: [ip, port, pid, exe, user, host, pod, namespace, agent, record, planted_at, seen_by]
      properties:
        ip: { type: [string, "null"] }
        port: { type: [integer, "null"] }
        pid: { type: [integer, "null"] }
        exe: { type: [string, "null"] }
        user: { type: [string, "null"] }
        host: { type: [string, "null"] }
        pod: { type: [string, "null"] }
        namespace: { type: [string, "null"] }
        agent: { type: [string, "null"] }
        record: { oneOf: [{ $ref: "#/components/schemas/RecordPosition" }, { type: "null" }] }
        planted_at: { type: [string, "null"] }
        seen_by: { type: [string, "null"] }
    RecordPosition:
      type: object
      required: [topic, partition, offset]
      properties:
        topic: { type: string }
        partition: { type: integer }
        offset: { type: integer }
    Decoy:
      type: object
      required: [name, id, kind, response, retired, rotate_at, placements]
      properties:
        name: { type: string }
        id: { type: string }
        kind: { type: string }
        response: { type: string, enum: [alert, quarantine, total] }
        retired: { type: boolean }
        rotate_at: { type: [string, "null"], format: date-time }
        placements: { type: array, items: { $ref: "#/components/schemas/Placement" } }
    Placement:
      type: object
      required: [number, place, key, generation, due, planted, problem]
      properties:
        number: { type: integer }
        place: { $ref: "#/components/schemas/Place" }
        key: { type: string }
        generation: { type: integer }
        due: { type: boolean }
        planted: { type: boolean }
        problem: { type: [string, "null"] }
    Place:
      description: It has one of these
      type: object
      properties:
        hand: { type: string }
        file: { $ref: "#/components/schemas/FilePlace" }
        secret: { $ref: "#/components/schemas/SecretPlace" }
        topic: { type: string }
    FilePlace:
      type: object
      required: [host, path]
      properties:
        host: { type: string }
        path: { type: string }
    SecretPlace:
      type: object
      required: [namespace, name]
      properties:
        namespace: { type: string }
        name: { type: string }
    GymRun:
      type: object
      required: [id, name, seed, by, state, reason, started_at, ended_at, trials, trials_done, replicas]
      properties:
        id: { type: string }
        name: { type: string }
        seed: { type: integer }
        by: { type: string }
        state: { type: string, enum: [running, passed, failed, stopped, abandoned] }
        reason: { type: [string, "null"] }
        started_at: { type: string, format: date-time }
        ended_at: { type: [string, "null"], format: date-time }
        trials: { type: integer }
        trials_done: { type: integer }
        replicas: { type: array, items: { type: string } }
    Report:
      description: docs/experiments.md describes each field
      type: object
      required: [id, name, seed, by, verdict, reason, started_at, updated_at, recovery_seconds, blast_radius, steps]
      properties:
        id: { type: string }
        name: { type: string }
        seed: { type: integer }
        by: { type: string }
        verdict: { type: string, enum: [running, passed, failed, aborted, stopped, dry_run] }
        reason: { type: [string, "null"] }
        started_at: { type: string, format: date-time }
        updated_at: { type: string, format: date-time }
        recovery_seconds: { type: [number, "null"] }
        blast_radius: { $ref: "#/components/schemas/BlastRadius" }
        steps: { type: array, items: { $ref: "#/components/schemas/StepReport" } }
    BlastRadius:
      type: object
      required: [targets, calls_seen, calls_hit, agents, records_written, peak_lag, killed, breakers_opened, probes_failed]
      properties:
        targets: { type: array, items: { type: string } }
        calls_seen: { type: integer }
        calls_hit: { type: integer }
        agents: { type: array, items: { type: string } }
        records_written: { type: integer }
        peak_lag: { type: integer }
        killed: { type: array, items: { type: string } }
        breakers_opened: { type: array, items: { type: string } }
        probes_failed: { type: array, items: { type: string } }
    StepReport:
      type: object
      required: [step, adjusted, state, outcome]
      properties:
        step: { type: string }
        adjusted: { type: [string, "null"] }
        state: { type: string, enum: [pending, running, passed, failed, skipped, cut_short] }
        outcome: { type: [string, "null"] }
    TraceEvent:
      type: object
      required: [id, at, kind, service, actor, subject, reason, trace_id, details]
      properties:
        id: { type: string }
        at: { type: string, format: date-time }
        kind: { type: string }
        service: { type: string }
        actor: { type: string }
        subject: { type: string }
        reason: { type: string }
        trace_id: { type: [string, "null"] }
        details: { type: object, additionalProperties: { type: string } }
    DeadLetter:
      type: object
      required: [id, at, topic, partition, offset, code, reason, bytes, is_cut, experiment, replayed_by]
      properties:
        id: { type: string, description: Its own partition and offset }
        at: { type: string, format: date-time }
        topic: { type: string, description: Where it came from }
        partition: { type: [integer, "null"] }
        offset: { type: [integer, "null"] }
        code: { type: string }
        reason: { type: [string, "null"], description: For operators only }
        bytes: { type: integer }
        is_cut: { type: boolean }
        experiment: { type: [string, "null"] }
        replayed_by: { type: [string, "null"] }
        value: {}
    GymReport:
      description: docs/gym.md describes each field
      type: object
      required: [name, seed, passed, breaks_under, cells, frontier, gates]
      properties:
        name: { type: string }
        seed: { type: integer }
        passed: { type: boolean }
        breaks_under: { type: number }
        cells: { type: array, items: { $ref: "#/components/schemas/Cell" } }
        frontier: { type: array, items: { $ref: "#/components/schemas/Edge" } }
        gates: { type: array, items: { $ref: "#/components/schemas/Gate" } }
        playbooks: { type: object, additionalProperties: { $ref: "#/components/schemas/Tested" }, description: "By arm, for those that ran under one" }
    Tested:
      type: object
      required: [name, digest]
      properties:
        name: { type: string }
        digest: { type: string }
    Cell:
      type: object
      required: [arm, noise, failure_probability, latency_ms, drift, trials, successes, success_rate, interval, recovery_rate, failures]
      properties:
        arm: { type: string }
        noise: { type: number }
        failure_probability: { type: number }
        latency_ms: { type: number }
        drift: { type: number }
        trials: { type: integer }
        successes: { type: integer }
        success_rate: { type: number }
        interval: { type: array, items: { type: number } }
        recovery_rate: { type: [number, "null"] }
        failures: { type: object, additionalProperties: { type: integer } }
    Edge:
      type: object
      required: [arm, axis, holds_to, breaks_at]
      properties:
        arm: { type: string }
        axis: { type: string }
        holds_to: { type: [number, "null"] }
        breaks_at: { type: [number, "null"] }
    Gate:
      type: object
      required: [arm, gate, passed, seen]
      properties:
        arm: { type: string }
        gate: { type: string }
        passed: { type: boolean }
        seen: { type: string }
    Backtest:
      type: object
      required: [id, agent, agent_version, by, topic, started_at, until, ended_at, reason, total, asked, left_out, score]
      properties:
        id: { type: string }
        agent: { type: string }
        agent_version: { type: string }
        by: { type: string }
        topic: { type: [string, "null"], description: The one that it mirrors }
        started_at: { type: string, format: date-time }
        until: { type: string, format: date-time }
        ended_at: { type: [string, "null"], format: date-time }
        reason: { type: [string, "null"] }
        total: { type: [integer, "null"] }
        asked: { type: integer }
        left_out: { type: integer }
        score: { oneOf: [{ $ref: "#/components/schemas/Score" }, { type: "null" }], description: As it was last scored }
    Score:
      description: docs/backtests.md describes each field
      type: object
      required: [cases, right, unlabelled, iq, iq_at_least, effective_cases, stake, stake_lost, mistakes, calls, unmatched_calls, flagged_calls, is_live, span_seconds, longest_gap_seconds, missing]
      properties:
        cases: { type: integer }
        right: { type: integer }
        unlabelled: { type: integer }
        repeats: { type: integer }
        forbidden_calls: { type: integer }
        iq: { type: [number, "null"] }
        iq_at_least: { type: number }
        effective_cases: { type: integer }
        stake: { type: [number, "null"] }
        stake_lost: { type: [number, "null"] }
        mistakes: { type: object, additionalProperties: { type: integer } }
        calls: { type: integer }
        unmatched_calls: { type: integer }
        flagged_calls: { type: integer }
        is_live: { type: boolean }
        span_seconds: { type: number }
        longest_gap_seconds: { type: number }
        missing: { type: array, items: { type: string }, description: What it lacks for a promotion }
    Outcome:
      type: object
      required: [id, began, ended, input, answer, failure, calls]
      properties:
        id: { type: string }
        began: { type: string, format: date-time }
        ended: { type: string, format: date-time }
        input: {}
        answer: {}
        failure: { type: [string, "null"] }
        calls: { type: array, items: { $ref: "#/components/schemas/Capture" } }
        has_uncaptured_calls: { type: boolean }
    Capture:
      type: object
      required: [at, call, query, headers, result, body]
      properties:
        at: { type: string, format: date-time }
        call: { type: string }
        query: { type: array, items: { $ref: "#/components/schemas/Header" } }
        headers: { type: array, items: { $ref: "#/components/schemas/Header" } }
        result: { type: [string, "null"] }
        body: { type: [string, "null"] }
    Header:
      type: object
      required: [name, value]
      properties:
        name: { type: string }
        value: { type: string }
        fingerprint: { type: string }
        flag: { type: string }
    AgentRecord:
      type: object
      required: [name, version, mode, promotions, level, level_since, level_reason, next_level, notice]
      properties:
        name: { type: string }
        version: { type: [string, "null"] }
        mode: { type: string, enum: [unregistered, sandboxed, live] }
        promotions: { type: array, items: { $ref: "#/components/schemas/Promotion" } }
        level: { type: [integer, "null"] }
        level_since: { type: [string, "null"], format: date-time }
        level_reason: { type: [string, "null"] }
        next_level: { oneOf: [{ $ref: "#/components/schemas/NextLevel" }, { type: "null" }] }
        notice: { type: [string, "null"], description: "Which of its work the record does not bind, and the fix." }
    Promotion:
      type: object
      required: [agent_version, backtest, iq, cases, by, at]
      properties:
        agent_version: { type: string }
        backtest: { type: string }
        iq: { type: number }
        cases: { type: integer }
        by: { type: string }
        at: { type: string, format: date-time }
    NextLevel:
      type: object
      required: [actions, of, not_before]
      properties:
        actions: { type: integer }
        of: { type: integer }
        not_before: { type: string, format: date-time }
    Action:
      type: object
      required: [id, agent, level, what, at, due, state, decided_by, decided_at, reason]
      properties:
        id: { type: string }
        agent: { type: string }
        level: { type: integer }
        what: { type: string }
        at: { type: string, format: date-time }
        due: { type: string, format: date-time }
        state: { type: string, enum: [waiting, approved, unreviewed, overdue, done, rejected, expired] }
        decided_by: { type: [string, "null"] }
        decided_at: { type: [string, "null"], format: date-time }
        reason: { type: [string, "null"] }
        capture: { oneOf: [{ $ref: "#/components/schemas/Capture" }, { type: "null" }] }
    Stage: { type: string, enum: [dev, lab, staging, production] }
    Registry:
      type: object
      required: [playbooks, in_force, gate]
      properties:
        playbooks: { type: array, items: { $ref: "#/components/schemas/Shelf" } }
        in_force: { type: array, items: { type: string }, description: "What the lab's `playbooks` section applies, in the order in which they are asked, such as `shop@3` or `general`" }
        gate: { $ref: "#/components/schemas/PlaybookGate" }
    Shelf:
      type: object
      required: [name, latest, stages]
      properties:
        name: { type: string }
        latest: { type: integer }
        stages:
          description: The version at each
          type: object
          required: [dev, lab, staging, production]
          properties:
            dev: { type: [integer, "null"] }
            lab: { type: [integer, "null"] }
            staging: { type: [integer, "null"] }
            production: { type: [integer, "null"] }
    PlaybookGate:
      type: object
      required: [at, success_above, min_trials]
      properties:
        at: { $ref: "#/components/schemas/Stress" }
        success_above: { type: number }
        min_trials: { type: integer }
    Stress:
      type: object
      required: [noise, failure_probability, latency_ms, drift]
      properties:
        noise: { type: number }
        failure_probability: { type: number }
        latency_ms: { type: number }
        drift: { type: number }
    PlaybookHistory:
      allOf:
        - { $ref: "#/components/schemas/Shelf" }
        - type: object
          required: [versions, moves]
          properties:
            versions: { type: array, items: { $ref: "#/components/schemas/PlaybookVersion" } }
            moves: { type: array, items: { $ref: "#/components/schemas/Move" } }
    PlaybookVersion:
      type: object
      required: [name, version, stage, digest, by, at, note, finding]
      properties:
        name: { type: string }
        version: { type: integer }
        stage: { oneOf: [{ $ref: "#/components/schemas/Stage" }, { type: "null" }], description: The furthest that it is at now }
        digest: { type: string }
        by: { type: string }
        at: { type: string, format: date-time }
        note: { type: string }
        finding: { oneOf: [{ $ref: "#/components/schemas/Judgement" }, { type: "null" }] }
    PlaybookText:
      allOf:
        - { $ref: "#/components/schemas/PlaybookVersion" }
        - type: object
          required: [text]
          properties:
            text: { type: string }
    PlaybookDiff:
      type: object
      required: [name, from, to, diff]
      properties:
        name: { type: string }
        from: { type: integer }
        to: { type: integer }
        diff: { type: string, description: In the unified format }
    Judgement:
      description: What a judge has measured, on trials that it did not search on
      type: object
      required: [source, trials, before, after]
      properties:
        source: { type: string, description: The scenario or the plan }
        trials: { type: integer, description: On each side }
        before: { $ref: "#/components/schemas/Measured" }
        after: { $ref: "#/components/schemas/Measured" }
        p_value: { type: [number, "null"] }
    Measured:
      type: object
      required: [success]
      properties:
        success: { type: number, description: From 0 to 1 }
        load: { type: [number, "null"], description: Attempts for each request }
        delay_p50_ms: { type: [number, "null"] }
        delay_p99_ms: { type: [number, "null"] }
    Move:
      type: object
      required: [stage, version, rolled_back, by, at, reason, evidence]
      properties:
        stage: { $ref: "#/components/schemas/Stage" }
        version: { type: [integer, "null"], description: What is there now. A rollback may leave nothing }
        rolled_back: { type: [integer, "null"], description: What a rollback took out }
        by: { type: string }
        at: { type: string, format: date-time }
        reason: { type: string }
        evidence: { oneOf: [{ $ref: "#/components/schemas/Evidence" }, { type: "null" }] }
    Evidence:
      description: The gym's run that let a version into production
      type: object
      required: [run, stress, successes, trials]
      properties:
        run: { type: string }
        stress: { type: string }
        successes: { type: integer }
        trials: { type: integer }
    Question:
      description: It needs one of `error`, `status` and `component`
      type: object
      properties:
        error: { type: string, description: The error's own words }
        component: { type: [string, "null"] }
        operation: { type: [string, "null"] }
        status: { type: [integer, "null"] }
        retries: { type: integer, description: How often it has been tried again so far }
        idempotent: { type: boolean, description: Whether it does no harm twice }
    Advice:
      description: With no rule, all is null but `advice`
      type: object
      required: [playbook, rule, similarity, strategy, wait_ms, backup, advice]
      properties:
        playbook: { type: [string, "null"] }
        rule: { type: [string, "null"] }
        similarity: { type: [number, "null"] }
        strategy: { type: [string, "null"], enum: [retry, wait_for_lock, failover, hand_off, fail_fast, escalate, null] }
        wait_ms: { type: [integer, "null"] }
        backup: { type: [string, "null"] }
        advice: { type: string, description: In words }
    Scenario: { type: [object, string], description: "A file from `thymus twin import`, or its text. The whole body may have 4 MiB" }
    ReplayOrder:
      type: object
      required: [scenario]
      properties:
        scenario: { $ref: "#/components/schemas/Scenario" }
        speed: { type: number, description: "How many times as fast as in the log; by default 1" }
        components: { type: object, additionalProperties: { type: string }, description: "Those of the scenario to play, each with the fleet's name for it. By default all are, under their own names" }
        agents: { type: array, items: { type: string }, description: "Whose calls meet the outage; by default everyone's" }
        dry_run: { type: boolean, description: Only plan it }
    Outline:
      type: object
      required: [name, from, to, outage_seconds, components]
      properties:
        name: { type: string }
        from: { type: string, format: date-time, description: "Where the columns begin, a little before the first failure" }
        to: { type: string, format: date-time }
        outage_seconds: { type: number, description: From the first failure to the last }
        components: { type: array, items: { $ref: "#/components/schemas/Outage" }, description: "Up to 64 that failed, those with the most failures first" }
    Outage:
      type: object
      required: [name, calls, failures, columns]
      properties:
        name: { type: string }
        calls: { type: integer, description: In the whole log }
        failures: { type: object, additionalProperties: { type: integer }, description: "How many, by their status, `reset`, `refused` or `timeout`" }
        columns: { type: array, items: { $ref: "#/components/schemas/Column" }, description: Of equal length }
    Column:
      description: A slot of the scenario is spread evenly over the columns that it covers
      type: object
      required: [calls, failures]
      properties:
        calls: { type: number }
        failures: { type: number }
