# Generated from crates/api by `make generate`. Do not edit.
openapi: 3.1.0
info:
  title: The thymus console
  version: '1'
  description: All that the HUD and the commands do. Answers may gain fields, and their lists of words may gain values. A request with an unknown field is refused. A duration is seconds, or text such as `30m`. Where a body takes `by`, a token overrules it. MCP is served at `/mcp`.
security:
- token: []
paths:
  /v1/session:
    get:
      tags:
      - fleet
      summary: Who is calling
      description: Needs any token.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        default:
          $ref: '#/components/responses/Problem'
  /v1/health:
    get:
      tags:
      - fleet
      summary: What an agent may know of the fleet
      description: Needs any token.
      parameters:
      - name: agent
        in: query
        required: false
        schema:
          type: string
        description: Whom it is asked for, where there are no tokens.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        default:
          $ref: '#/components/responses/Problem'
  /v1/events:
    get:
      tags:
      - fleet
      summary: What is degraded, and the latest changes
      description: Needs any token.
      parameters:
      - name: agent
        in: query
        required: false
        schema:
          type: string
        description: Whom it is asked for, where there are no tokens.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Events'
        default:
          $ref: '#/components/responses/Problem'
  /v1/components/{name}:
    get:
      tags:
      - fleet
      summary: Whether a call would pass
      description: Needs any token.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      - name: agent
        in: query
        required: false
        schema:
          type: string
        description: Whom it is asked for, where there are no tokens.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Component'
        default:
          $ref: '#/components/responses/Problem'
  /v1/tasks:
    post:
      tags:
      - fleet
      summary: Run one task, and wait for its result
      description: Needs any token but a viewer's.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Task'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TaskResult'
        default:
          $ref: '#/components/responses/Problem'
  /v1/overview:
    get:
      tags:
      - fleet
      summary: How the fleet stands, and its last 10 minutes
      description: Needs a viewer or an operator.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Overview'
        default:
          $ref: '#/components/responses/Problem'
  /v1/live:
    get:
      tags:
      - fleet
      summary: The overview as server-sent events, on each change and at least each second
      description: Needs a viewer or an operator.
      responses:
        '200':
          description: OK
          content:
            text/event-stream:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
  /v1/callers:
    get:
      tags:
      - activity
      summary: Every agent that has called in the last 10 minutes, or is in distress
      description: Needs a viewer or an operator.
      parameters:
      - name: agent
        in: query
        required: false
        schema:
          type: string
        description: Only this one.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ActiveAgents'
        default:
          $ref: '#/components/responses/Problem'
  /v1/calls:
    get:
      tags:
      - activity
      summary: The latest model calls and tool calls, newest first, with no content
      description: Needs a viewer or an operator.
      parameters:
      - name: agent
        in: query
        required: false
        schema:
          type: string
        description: Only this agent's.
      - name: failed_on
        in: query
        required: false
        schema:
          type: string
        description: Only those that this component or backend failed, in any attempt.
      - name: q
        in: query
        required: false
        schema:
          type: string
        description: Words that must all be there, in any letter case, such as an id, a session or `refused`.
      - name: until
        in: query
        required: false
        schema:
          type: string
          format: date-time
        description: The latest.
      - name: skip
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
        description: How many to pass over.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
        description: From 1 to 1,000; by default 100.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Timeline'
        default:
          $ref: '#/components/responses/Problem'
  /v1/spend:
    get:
      tags:
      - activity
      summary: What model calls have cost, by UTC day, agent and backend, and what routing has saved
      description: Needs a viewer or an operator.
      parameters:
      - name: agent
        in: query
        required: false
        schema:
          type: string
        description: Only this agent's.
      - name: days
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
        description: 'How many, with today: from 1 to 31, and by default 14.'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SpendReport'
        default:
          $ref: '#/components/responses/Problem'
  /v1/breakers:
    get:
      tags:
      - components
      summary: Every breaker
      description: Needs any token.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Breakers'
        default:
          $ref: '#/components/responses/Problem'
  /v1/breakers/{name}/{order}:
    post:
      tags:
      - components
      summary: Give a breaker an order
      description: Needs a responder or an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      - name: order
        in: path
        required: true
        schema:
          type: string
          enum:
          - open
          - close
          - hold
          - failover
          - failback
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BreakerOrder'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BreakerStatus'
        default:
          $ref: '#/components/responses/Problem'
  /v1/alerts:
    get:
      tags:
      - components
      summary: The amber alerts that stand
      description: Needs any token. The console and the coordinator both answer.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Alerts'
        default:
          $ref: '#/components/responses/Problem'
  /v1/metrics:
    post:
      tags:
      - components
      summary: Publish one sample, or an array of them
      description: Needs the right to publish metrics.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Samples'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Published'
        default:
          $ref: '#/components/responses/Problem'
  /v1/incidents:
    get:
      tags:
      - incidents
      summary: Those that are not closed, newest first
      description: Needs a viewer or an operator.
      parameters:
      - name: all
        in: query
        required: false
        schema:
          type: boolean
        description: List those that are over too.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Incidents'
        default:
          $ref: '#/components/responses/Problem'
  /v1/incidents/{id}:
    get:
      tags:
      - incidents
      summary: One incident
      description: Needs a viewer or an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Incident'
        default:
          $ref: '#/components/responses/Problem'
  /v1/incidents/{id}/notes:
    post:
      tags:
      - incidents
      summary: Add to its timeline
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewNote'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Incident'
        default:
          $ref: '#/components/responses/Problem'
  /v1/incidents/{id}/checklist:
    post:
      tags:
      - incidents
      summary: Assign a duty, or tick it off
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DutyChange'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Incident'
        default:
          $ref: '#/components/responses/Problem'
  /v1/incidents/{id}/close:
    post:
      tags:
      - incidents
      summary: Close it
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PostMortem'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Incident'
        default:
          $ref: '#/components/responses/Problem'
  /v1/museum:
    get:
      tags:
      - incidents
      summary: The closed incidents
      description: Needs a viewer or an operator.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Incidents'
        default:
          $ref: '#/components/responses/Problem'
  /v1/museum.md:
    get:
      tags:
      - incidents
      summary: The same as Markdown
      description: Needs a viewer or an operator.
      responses:
        '200':
          description: OK
          content:
            text/markdown:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
  /v1/grievances:
    post:
      tags:
      - incidents
      summary: Report that the caller is stuck
      description: Needs any token but a viewer's.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Grievance'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FiledGrievance'
        default:
          $ref: '#/components/responses/Problem'
  /v1/grievances/withdraw:
    post:
      tags:
      - incidents
      summary: Say that it no longer is
      description: Needs any token but a viewer's.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Withdrawal'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WithdrawnGrievances'
        default:
          $ref: '#/components/responses/Problem'
  /v1/overrides:
    get:
      tags:
      - overrides
      summary: The overrides, newest first
      description: Needs a viewer or an operator.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Overrides'
        default:
          $ref: '#/components/responses/Problem'
    post:
      tags:
      - overrides
      summary: Overrule thymus
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OverrideOrder'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Override'
        default:
          $ref: '#/components/responses/Problem'
  /v1/overrides/{id}/end:
    post:
      tags:
      - overrides
      summary: End one early
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OverrideEnding'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Override'
        default:
          $ref: '#/components/responses/Problem'
  /v1/reviews:
    get:
      tags:
      - reviews
      summary: The reviews that wait, with no content
      description: Needs any token.
      parameters:
      - name: all
        in: query
        required: false
        schema:
          type: boolean
        description: List those that are over too.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reviews'
        default:
          $ref: '#/components/responses/Problem'
  /v1/reviews/{id}:
    get:
      tags:
      - reviews
      summary: One review, with its answer, evidence and doubts
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReviewDetail'
        default:
          $ref: '#/components/responses/Problem'
  /v1/reviews/{id}/{decision}:
    post:
      tags:
      - reviews
      summary: Decide it; an edit needs `answer`
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: decision
        in: path
        required: true
        schema:
          type: string
          enum:
          - approve
          - edit
          - reject
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReviewDecision'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Review'
        default:
          $ref: '#/components/responses/Problem'
  /v1/verify:
    post:
      tags:
      - reviews
      summary: Score an answer
      description: Needs any token but a viewer's.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Checked'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Verdict'
        default:
          $ref: '#/components/responses/Problem'
  /v1/lockdowns:
    get:
      tags:
      - decoys
      summary: The lockdowns, and the hits that only alert
      description: Needs any token.
      parameters:
      - name: all
        in: query
        required: false
        schema:
          type: boolean
        description: List those that are over too.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Lockdowns'
        default:
          $ref: '#/components/responses/Problem'
  /v1/lockdowns/engage:
    post:
      tags:
      - decoys
      summary: Lock the fleet down, or one agent
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/EngageOrder'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Lockdown'
        default:
          $ref: '#/components/responses/Problem'
  /v1/lockdowns/lift:
    post:
      tags:
      - decoys
      summary: Lift a lockdown
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/LiftOrder'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Lockdown'
        default:
          $ref: '#/components/responses/Problem'
  /v1/lockdowns/drill:
    post:
      tags:
      - decoys
      summary: Prove the chain from the use of a decoy to the event
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DrillOrder'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DrillReport'
        default:
          $ref: '#/components/responses/Problem'
  /v1/decoys:
    get:
      tags:
      - decoys
      summary: Each decoy and its places, with no values
      description: Needs an operator.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Decoys'
        default:
          $ref: '#/components/responses/Problem'
    post:
      tags:
      - decoys
      summary: Make or change a decoy, and give it a place
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Plant'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Placed'
        default:
          $ref: '#/components/responses/Problem'
  /v1/decoys/{name}/reveal:
    post:
      tags:
      - decoys
      summary: Its value in one place
      description: Needs an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Reveal'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Revealed'
        default:
          $ref: '#/components/responses/Problem'
  /v1/decoys/{name}/rotate:
    post:
      tags:
      - decoys
      summary: Give it new values
      description: Needs an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Rotation'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Decoy'
        default:
          $ref: '#/components/responses/Problem'
  /v1/decoys/{name}/retire:
    post:
      tags:
      - decoys
      summary: Stop rotating and replanting it; its values stay armed
      description: Needs an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Decoy'
        default:
          $ref: '#/components/responses/Problem'
  /v1/decoys/{name}/placements/{number}/visit:
    post:
      tags:
      - decoys
      summary: Say that a process is about to write its value to a file
      description: Needs an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      - name: number
        in: path
        required: true
        schema:
          type: integer
          format: int32
          minimum: 0
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Planter'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AttemptBegun'
        default:
          $ref: '#/components/responses/Problem'
  /v1/decoys/{name}/placements/{number}/planted:
    post:
      tags:
      - decoys
      summary: Say that the process has done so, or why it could not
      description: Needs an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      - name: number
        in: path
        required: true
        schema:
          type: integer
          format: int32
          minimum: 0
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Planted'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Decoy'
        default:
          $ref: '#/components/responses/Problem'
  /v1/touches:
    post:
      tags:
      - decoys
      summary: Report that a watched file was opened
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FileOpen'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Touched'
        default:
          $ref: '#/components/responses/Problem'
  /v1/experiments:
    get:
      tags:
      - chaos
      summary: The experiments that run
      description: Needs any token.
      parameters:
      - name: all
        in: query
        required: false
        schema:
          type: boolean
        description: List those that are over too.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Experiments'
        default:
          $ref: '#/components/responses/Problem'
    post:
      tags:
      - chaos
      summary: Start an experiment, as docs/reference/experiments.md describes it
      description: Needs an operator.
      parameters:
      - name: dry_run
        in: query
        required: false
        schema:
          type: boolean
        description: Only plan it.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ExperimentPlan'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Report'
        default:
          $ref: '#/components/responses/Problem'
  /v1/experiments/stop:
    post:
      tags:
      - chaos
      summary: Stop all
      description: Needs an operator.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Stopped'
        default:
          $ref: '#/components/responses/Problem'
  /v1/experiments/{id}:
    get:
      tags:
      - chaos
      summary: One report
      description: Needs any token.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Report'
        default:
          $ref: '#/components/responses/Problem'
  /v1/experiments/{id}/junit:
    get:
      tags:
      - chaos
      summary: The same as JUnit's XML
      description: Needs any token.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/xml:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
  /v1/experiments/{id}/adjust:
    post:
      tags:
      - chaos
      summary: Change which calls it hits
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Aim'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Report'
        default:
          $ref: '#/components/responses/Problem'
  /v1/experiments/{id}/stop:
    post:
      tags:
      - chaos
      summary: Stop one
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Stopped'
        default:
          $ref: '#/components/responses/Problem'
  /v1/components/{name}/simulate-failure:
    post:
      tags:
      - chaos
      summary: Make every call to a component fail, by default for 5 minutes
      description: Needs a responder or an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Simulation'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Report'
        default:
          $ref: '#/components/responses/Problem'
  /v1/components/{name}/restore:
    post:
      tags:
      - chaos
      summary: End a simulated failure
      description: Needs a responder or an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Stopped'
        default:
          $ref: '#/components/responses/Problem'
  /v1/replays:
    post:
      tags:
      - chaos
      summary: Replay an outage, as an experiment whose name begins with `replay-`
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReplayOrder'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Report'
        default:
          $ref: '#/components/responses/Problem'
  /v1/replays/outline:
    post:
      tags:
      - chaos
      summary: What failed in a scenario, and when; nothing is started or kept
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OutlineOrder'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Outline'
        default:
          $ref: '#/components/responses/Problem'
  /v1/gym:
    get:
      tags:
      - lab
      summary: The gym's runs that have not ended
      description: Needs any token.
      parameters:
      - name: all
        in: query
        required: false
        schema:
          type: boolean
        description: List those that are over too.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GymRuns'
        default:
          $ref: '#/components/responses/Problem'
    post:
      tags:
      - lab
      summary: Start a plan, as docs/reference/gym.md describes it
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PlanBody'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GymRun'
        default:
          $ref: '#/components/responses/Problem'
  /v1/gym/{id}:
    get:
      tags:
      - lab
      summary: One run
      description: Needs any token.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GymRun'
        default:
          $ref: '#/components/responses/Problem'
  /v1/gym/{id}/report:
    get:
      tags:
      - lab
      summary: Its report, as docs/reference/gym.md describes it
      description: Needs any token. Only an operator's quotes inputs and answers.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GymReport'
        default:
          $ref: '#/components/responses/Problem'
  /v1/gym/{id}/stop:
    post:
      tags:
      - lab
      summary: Stop one
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GymRun'
        default:
          $ref: '#/components/responses/Problem'
  /v1/backtests:
    get:
      tags:
      - lab
      summary: The backtests, newest first
      description: Needs a viewer or an operator.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Backtests'
        default:
          $ref: '#/components/responses/Problem'
    post:
      tags:
      - lab
      summary: Start a plan, as docs/reference/backtests.md describes it
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PlanBody'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Backtest'
        default:
          $ref: '#/components/responses/Problem'
  /v1/backtests/{id}:
    get:
      tags:
      - lab
      summary: One backtest
      description: Needs a viewer or an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Backtest'
        default:
          $ref: '#/components/responses/Problem'
  /v1/backtests/{id}/cases:
    get:
      tags:
      - lab
      summary: A page of its cases, with their answers and calls; an empty one is the last
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: skip
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
        description: How many have been fetched.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Cases'
        default:
          $ref: '#/components/responses/Problem'
  /v1/backtests/{id}/labels:
    post:
      tags:
      - lab
      summary: Add ground truth
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Labels'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Labelled'
        default:
          $ref: '#/components/responses/Problem'
  /v1/backtests/{id}/score:
    post:
      tags:
      - lab
      summary: Score it as it stands
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Score'
        default:
          $ref: '#/components/responses/Problem'
  /v1/backtests/{id}/stop:
    post:
      tags:
      - lab
      summary: End it
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Backtest'
        default:
          $ref: '#/components/responses/Problem'
  /v1/agents:
    get:
      tags:
      - lab
      summary: The agents that are registered or enrolled
      description: Needs a viewer or an operator.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AgentRecords'
        default:
          $ref: '#/components/responses/Problem'
  /v1/agents/{name}/calls:
    get:
      tags:
      - lab
      summary: Its latest 200 calls that gateways have captured
      description: Needs an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Captures'
        default:
          $ref: '#/components/responses/Problem'
  /v1/agents/{name}/{order}:
    post:
      tags:
      - lab
      summary: Register a `version`, promote on a `backtest`, or set a `level`, where 0 is none
      description: Needs an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      - name: order
        in: path
        required: true
        schema:
          type: string
          enum:
          - register
          - promote
          - sandbox
          - level
          - forget
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AgentOrder'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AgentRecord'
        default:
          $ref: '#/components/responses/Problem'
  /v1/actions:
    get:
      tags:
      - lab
      summary: The actions that need a person, oldest first
      description: Needs a viewer or an operator.
      parameters:
      - name: all
        in: query
        required: false
        schema:
          type: boolean
        description: List those that are over too.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Actions'
        default:
          $ref: '#/components/responses/Problem'
  /v1/actions/{id}:
    get:
      tags:
      - lab
      summary: One, with its `capture`
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ActionDetail'
        default:
          $ref: '#/components/responses/Problem'
  /v1/actions/{id}/{decision}:
    post:
      tags:
      - lab
      summary: Decide it
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: decision
        in: path
        required: true
        schema:
          type: string
          enum:
          - approve
          - reject
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ActionDecision'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Action'
        default:
          $ref: '#/components/responses/Problem'
  /v1/playbooks:
    get:
      tags:
      - playbooks
      summary: The registry, what is in force, and the gate before production
      description: Needs any token.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Registry'
        default:
          $ref: '#/components/responses/Problem'
    post:
      tags:
      - playbooks
      summary: File a version in dev; the same playbook with no new comment is the same version
      description: Needs an operator.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewVersion'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FiledVersion'
        default:
          $ref: '#/components/responses/Problem'
  /v1/playbooks/{name}:
    get:
      tags:
      - playbooks
      summary: Its versions and its latest 200 moves, newest first
      description: Needs any token.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PlaybookHistory'
        default:
          $ref: '#/components/responses/Problem'
  /v1/playbooks/{name}/versions/{version}:
    get:
      tags:
      - playbooks
      summary: One version, with its `text`
      description: Needs any token.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      - name: version
        in: path
        required: true
        schema:
          type: string
        description: A number, a stage or `latest`.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PlaybookText'
        default:
          $ref: '#/components/responses/Problem'
  /v1/playbooks/{name}/diff/{from}/{to}:
    get:
      tags:
      - playbooks
      summary: What differs between two versions
      description: Needs any token.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      - name: from
        in: path
        required: true
        schema:
          type: string
        description: A number, a stage or `latest`.
      - name: to
        in: path
        required: true
        schema:
          type: string
        description: A number, a stage or `latest`.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PlaybookDiff'
        default:
          $ref: '#/components/responses/Problem'
  /v1/playbooks/{name}/promote:
    post:
      tags:
      - playbooks
      summary: Move a version to its next stage, or through each up to `to`
      description: Needs an operator. If the gate refuses, with 409, it moves nowhere.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PromoteOrder'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PlaybookVersion'
        default:
          $ref: '#/components/responses/Problem'
  /v1/playbooks/{name}/rollback:
    post:
      tags:
      - playbooks
      summary: Put back what was at a stage before, by default in production
      description: Needs an operator.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RollbackOrder'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Move'
        default:
          $ref: '#/components/responses/Problem'
  /v1/advice:
    post:
      tags:
      - playbooks
      summary: What the playbooks in force say about a failure
      description: Needs any token.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Question'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Advice'
        default:
          $ref: '#/components/responses/Problem'
  /v1/trace:
    get:
      tags:
      - logs
      summary: Search the trace log, newest first
      description: Needs a viewer or an operator.
      parameters:
      - name: q
        in: query
        required: false
        schema:
          type: string
        description: Up to 8 words that must all be there, in any letter case.
      - name: kind
        in: query
        required: false
        schema:
          type: string
        description: Such as AMBER_RAISED.
      - name: changes
        in: query
        required: false
        schema:
          type: boolean
        description: Only changes of state, and no single calls.
      - name: since
        in: query
        required: false
        schema:
          type: string
          format: date-time
        description: The earliest.
      - name: until
        in: query
        required: false
        schema:
          type: string
          format: date-time
        description: The latest.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
        description: From 1 to 1,000; by default 100.
      - name: all
        in: query
        required: false
        schema:
          type: boolean
        description: Read the topic, and not only the latest events.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TraceMatches'
        default:
          $ref: '#/components/responses/Problem'
  /v1/dead-letters:
    get:
      tags:
      - logs
      summary: 'The latest, with no content: newest first, and those of chaos last'
      description: Needs a viewer or an operator.
      parameters:
      - name: q
        in: query
        required: false
        schema:
          type: string
        description: Words that must all be there, in any letter case.
      - name: skip
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
        description: How many to pass over.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
        description: From 1 to 1,000, which is the default.
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeadLetters'
        default:
          $ref: '#/components/responses/Problem'
  /v1/dead-letters/{id}:
    get:
      tags:
      - logs
      summary: One, with its `value`
      description: Needs an operator.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeadLetter'
        default:
          $ref: '#/components/responses/Problem'
  /v1/dead-letters/{id}/replay:
    post:
      tags:
      - logs
      summary: Publish it again, or a corrected `value`; a second time needs `again`
      description: Needs an operator. A message that would be set aside again is refused. A task whose id has a `rejected` result gets a new one.
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/LetterReplay'
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReplayedLetter'
        default:
          $ref: '#/components/responses/Problem'
  /v1/topics/{name}:
    get:
      tags:
      - logs
      summary: A topic, a record to a line
      description: Needs a viewer or an operator. Only an operator may read `metrics` and `dead-letters`.
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        description: One of `trace`, `alerts.amber`, `alerts.lockdown`, `metrics` and `dead-letters`.
      - name: new
        in: query
        required: false
        schema:
          type: boolean
        description: Only records from now on.
      - name: exit_at_end
        in: query
        required: false
        schema:
          type: boolean
        description: End with a line `null` once all have been sent.
      - name: envelope
        in: query
        required: false
        schema:
          type: boolean
        description: With partition, offset, key and headers.
      responses:
        '200':
          description: OK
          content:
            application/x-ndjson:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
  responses:
    Problem:
      description: A refusal, which names the cause and the fix
      content:
        application/json:
          schema:
            type: object
            required:
            - error
            properties:
              error:
                $ref: '#/components/schemas/Problem'
  schemas:
    Action:
      type: object
      required:
      - id
      - agent
      - level
      - what
      - at
      - due
      - state
      - decided_by
      - decided_at
      - reason
      properties:
        id:
          type: string
        agent:
          type: string
        level:
          type: integer
          format: int32
          minimum: 0
        what:
          type: string
        at:
          type: string
          format: date-time
        due:
          type: string
          format: date-time
        state:
          $ref: '#/components/schemas/ActionState'
        decided_by:
          type:
          - string
          - 'null'
        decided_at:
          type:
          - string
          - 'null'
          format: date-time
        reason:
          type:
          - string
          - 'null'
    ActionDecision:
      type: object
      properties:
        reason:
          type:
          - string
          - 'null'
    ActionDetail:
      allOf:
      - $ref: '#/components/schemas/Action'
      - type: object
        properties:
          capture:
            oneOf:
            - $ref: '#/components/schemas/Capture'
              description: What it sent, for as long as that is kept.
            - type: 'null'
        required:
        - capture
    ActionState:
      type: string
      description: What has become of an action.
      enum:
      - waiting
      - approved
      - unreviewed
      - overdue
      - done
      - rejected
      - edited
      - expired
    Actions:
      type: object
      required:
      - actions
      properties:
        actions:
          type: array
          items:
            $ref: '#/components/schemas/Action'
    ActiveAgents:
      type: object
      required:
      - agents
      properties:
        agents:
          type: array
          items:
            $ref: '#/components/schemas/Agent'
          description: Those in distress first, and then the busiest.
    Advice:
      type: object
      description: The answer to a question. If no rule matches, every field but `advice` is null.
      required:
      - playbook
      - rule
      - similarity
      - strategy
      - wait_ms
      - backup
      - advice
      properties:
        playbook:
          type:
          - string
          - 'null'
        rule:
          type:
          - string
          - 'null'
        similarity:
          type:
          - number
          - 'null'
          format: double
        strategy:
          oneOf:
          - $ref: '#/components/schemas/Strategy'
            description: What to do now, which is the rule's `otherwise` once its retries are spent.
          - type: 'null'
        wait_ms:
          type:
          - integer
          - 'null'
          format: int64
          minimum: 0
        backup:
          type:
          - string
          - 'null'
        advice:
          type: string
          description: The advice in words.
    Agent:
      allOf:
      - $ref: '#/components/schemas/Traffic'
      - type: object
        required:
        - name
        - cost_usd
        - distress
        properties:
          name:
            type: string
          cost_usd:
            type: number
            format: double
          distress:
            type: array
            items:
              $ref: '#/components/schemas/Distress'
    AgentMode:
      type: string
      enum:
      - unregistered
      - sandboxed
      - live
    AgentOrder:
      type: object
      properties:
        version:
          type:
          - string
          - 'null'
          description: Only for `register`.
        backtest:
          type:
          - string
          - 'null'
          description: Only for `promote`.
        level:
          type:
          - integer
          - 'null'
          format: int32
          description: Only for `level`.
          minimum: 0
        reason:
          type:
          - string
          - 'null'
    AgentRecord:
      type: object
      required:
      - name
      - version
      - mode
      - promotions
      - level
      - level_since
      - level_reason
      - next_level
      - notice
      properties:
        name:
          type: string
        version:
          type:
          - string
          - 'null'
        mode:
          $ref: '#/components/schemas/AgentMode'
        promotions:
          type: array
          items:
            $ref: '#/components/schemas/Promotion'
        level:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        level_since:
          type:
          - string
          - 'null'
          format: date-time
        level_reason:
          type:
          - string
          - 'null'
        next_level:
          oneOf:
          - $ref: '#/components/schemas/NextLevel'
          - type: 'null'
        notice:
          type:
          - string
          - 'null'
          description: Which of its work the record does not bind, and the fix.
    AgentRecords:
      type: object
      required:
      - agents
      properties:
        agents:
          type: array
          items:
            $ref: '#/components/schemas/AgentRecord'
    Aim:
      type: object
      description: A change to which calls are hit. What it leaves out stays as it is.
      properties:
        percent:
          type:
          - number
          - 'null'
          format: double
          description: The new share.
          default: null
        agents:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The new agents. An empty list chooses all.
          default: null
        header:
          type:
          - string
          - 'null'
          description: The new header. An empty one chooses all.
          default: null
      additionalProperties: false
    AlertState:
      type: string
      description: Whether an alert begins or ends.
      enum:
      - raised
      - cleared
    Alerts:
      type: object
      required:
      - alerts
      properties:
        alerts:
          type: array
          items:
            $ref: '#/components/schemas/AmberAlert'
    AmberAlert:
      type: object
      description: A breaker or a metric rule has tripped, or is well again. `docs/reference/breakers.md` describes each field.
      required:
      - id
      - at
      - component
      - state
      - cause
      - narrative
      - retry_at
      - experiment
      - affected
      properties:
        id:
          type: string
          description: Shared by the alert that raises and the one that clears.
        at:
          type: string
          format: date-time
          description: When it happened.
        component:
          type: string
          description: The component, or the metric rule.
        state:
          $ref: '#/components/schemas/AlertState'
          description: Whether it begins or ends.
        cause:
          type: string
          description: What was seen.
        narrative:
          type: string
          description: What happened, who is affected and what happens next.
        retry_at:
          type:
          - string
          - 'null'
          format: date-time
          description: When the first probe may go.
        experiment:
          type:
          - string
          - 'null'
          description: The experiment that caused it.
        affected:
          type: array
          items:
            type: string
          description: The agents or subjects that are affected. Empty when all are.
    Assignment:
      type: object
      description: A duty in one incident.
      required:
      - duty
      - owner
      - done_by
      - done_at
      properties:
        duty:
          $ref: '#/components/schemas/DutyName'
          description: The duty.
        owner:
          type: string
          description: Who is responsible for it.
        done_by:
          type:
          - string
          - 'null'
          description: Who ticked it off.
        done_at:
          type:
          - string
          - 'null'
          format: date-time
          description: When it was ticked off.
    AttemptBegun:
      type: object
      description: What a planter receives when it announces that it will plant.
      required:
      - planting
      - generation
      - bait
      properties:
        planting:
          type: object
          description: The value, and those that it replaces.
        generation:
          type: integer
          format: int32
          description: Which value it is.
          minimum: 0
        bait:
          type:
          - string
          - 'null'
          description: For a topic, the record.
    Axis:
      type: string
      description: One way to stress an agent.
      enum:
      - noise
      - failure_probability
      - latency_ms
      - drift
    Backtest:
      type: object
      description: One run. It is stored and holds no content, so fields are only ever added.
      properties:
        version:
          type: integer
          format: int32
          minimum: 0
        id:
          type: string
        revision:
          type: integer
          format: int64
          minimum: 0
        agent:
          type: string
        agent_version:
          type: string
        by:
          type: string
        topic:
          type:
          - string
          - 'null'
          description: The topic that it mirrors. A replay has none.
        started_at:
          type: string
          format: date-time
        until:
          type: string
          format: date-time
        ended_at:
          type:
          - string
          - 'null'
          format: date-time
        reason:
          type:
          - string
          - 'null'
          description: Why it ended.
        plan:
          type: object
          description: Where its plan is in the evidence topic.
        total:
          type:
          - integer
          - 'null'
          format: int64
          description: The number of a replay's cases, once all of them are in the inputs topic.
          minimum: 0
        asked:
          type: integer
          format: int64
          description: This and `left_out` are only a guide, since a replica that dies loses its last counts.
          minimum: 0
        left_out:
          type: integer
          format: int64
          minimum: 0
        score:
          oneOf:
          - $ref: '#/components/schemas/Score'
            description: As it was last scored.
          - type: 'null'
      required:
      - version
      - id
      - revision
      - agent
      - agent_version
      - by
      - topic
      - started_at
      - until
      - ended_at
      - reason
      - total
      - asked
      - left_out
      - score
    Backtests:
      type: object
      required:
      - backtests
      properties:
        backtests:
          type: array
          items:
            $ref: '#/components/schemas/Backtest'
    Beginning:
      type: object
      required:
      - at
      - by
      - reason
      properties:
        at:
          type: string
          format: date-time
        by:
          type:
          - string
          - 'null'
          description: The operator, unless a decoy began it.
        reason:
          type: string
    BlastRadius:
      type: object
      properties:
        targets:
          type: array
          items:
            type: string
          description: The targets that the run has reserved.
          uniqueItems: true
        calls_seen:
          type: integer
          format: int64
          minimum: 0
        calls_hit:
          type: integer
          format: int64
          minimum: 0
        agents:
          type: array
          items:
            type: string
          uniqueItems: true
        records_written:
          type: integer
          format: int64
          minimum: 0
        peak_lag:
          type: integer
          format: int64
        killed:
          type: array
          items:
            type: string
        breakers_opened:
          type: array
          items:
            type: string
          uniqueItems: true
        probes_failed:
          type: array
          items:
            type: string
          uniqueItems: true
      required:
      - targets
      - calls_seen
      - calls_hit
      - agents
      - records_written
      - peak_lag
      - killed
      - breakers_opened
      - probes_failed
    Breaker:
      type: object
      description: A breaker, as people are shown it.
      required:
      - component
      - state
      - forced
      - cause
      - only_agent
      - retry_at
      - backup
      properties:
        component:
          type: string
          description: The component or the backend.
        state:
          $ref: '#/components/schemas/BreakerState'
          description: Whether calls pass.
        forced:
          type: boolean
          description: Whether an operator has forced this state.
        cause:
          type:
          - string
          - 'null'
          description: Why it is not closed.
        only_agent:
          type:
          - string
          - 'null'
          description: The one agent that it is open for.
        retry_at:
          type:
          - string
          - 'null'
          format: date-time
          description: When the next probe may go.
        backup:
          type:
          - string
          - 'null'
          description: The backup that calls go to.
    BreakerOrder:
      type: object
      properties:
        backup:
          type:
          - string
          - 'null'
          description: For a failover, one of the component's backups.
        reason:
          type:
          - string
          - 'null'
          description: Why, for the alert and the trace log.
    BreakerState:
      type: string
      description: The state of a breaker.
      enum:
      - closed
      - open
      - half_open
    BreakerStatus:
      allOf:
      - $ref: '#/components/schemas/Breaker'
      - type: object
        required:
        - replicas
        - open_replicas
        properties:
          replicas:
            type: integer
            format: int32
            minimum: 0
          open_replicas:
            type: integer
            format: int32
            description: Those that have tripped.
            minimum: 0
      description: A breaker, with what the replicas report of it.
    Breakers:
      type: object
      required:
      - breakers
      properties:
        breakers:
          type: array
          items:
            $ref: '#/components/schemas/BreakerStatus'
    CallCounts:
      type: object
      description: What one lease has done on one replica. It is stored, so fields are only ever added.
      properties:
        seen:
          type: integer
          format: int64
          description: The calls to its components.
          minimum: 0
        hit:
          type: integer
          format: int64
          description: Those that were hit.
          minimum: 0
        agents:
          type: array
          items:
            type: string
          description: The first 32 agents that were hit.
          uniqueItems: true
        ended:
          type: boolean
          description: Whether the counts are final.
      required:
      - seen
      - hit
      - agents
      - ended
    CallFinding:
      type: object
      required:
      - rule
      - action
      properties:
        rule:
          type: string
        action:
          type: string
          description: '`report`, `redact`, `local` or `refuse`.'
    CallKind:
      type: string
      enum:
      - model
      - tool
      - decoy
    CallSummary:
      type: object
      description: What routers and gateways report of their calls.
      required:
      - links
      - failures
      - findings
      - stuck_count
      - stuck_tasks
      - models
      - history
      properties:
        links:
          type: array
          items:
            $ref: '#/components/schemas/Link'
        failures:
          type: array
          items:
            $ref: '#/components/schemas/Failure'
        findings:
          type: array
          items:
            $ref: '#/components/schemas/PrivacyFinding'
          description: The most frequent first.
        stuck_count:
          type: integer
          format: int64
          minimum: 0
        stuck_tasks:
          type: array
          items:
            $ref: '#/components/schemas/StuckTask'
          description: Some of them, oldest first.
        models:
          $ref: '#/components/schemas/Models'
        history:
          type: array
          items:
            $ref: '#/components/schemas/Step'
          description: In steps of 5 seconds.
    Caller:
      type: object
      required:
      - hits
      - sensor
      - spatial_map
      properties:
        hits:
          type: integer
          format: int64
          minimum: 0
        sensor:
          type: string
        spatial_map:
          $ref: '#/components/schemas/SpatialMap'
    Capture:
      type: object
      description: One call. It is stored, so fields are only ever added.
      properties:
        at:
          type: string
          format: date-time
          description: When it was made.
        call:
          type: string
          description: Its label.
        query:
          type: array
          items:
            $ref: '#/components/schemas/Header'
          description: Its parameters, in order.
        headers:
          type: array
          items:
            $ref: '#/components/schemas/Header'
          description: Its headers, in order and with repeats.
        result:
          type:
          - string
          - 'null'
          description: The status of its mock's answer, or the code of its refusal. A call that is not sandboxed has none.
        body:
          type:
          - string
          - 'null'
          description: What it sent, if a person is to judge it.
      required:
      - at
      - call
      - query
      - headers
      - result
      - body
    Captures:
      type: object
      required:
      - calls
      properties:
        calls:
          type: array
          items:
            $ref: '#/components/schemas/Capture'
    Cases:
      type: object
      required:
      - cases
      properties:
        cases:
          type: array
          items:
            $ref: '#/components/schemas/Outcome'
    Cause:
      type: object
      description: One failure. It is stored, so fields are only ever added.
      required:
      - id
      - kind
      - subject
      - summary
      - began
      - ended
      - alerted
      - component
      - experiment
      - drill
      - affected
      - words
      properties:
        id:
          type: string
          description: An id that is the same however often, and by whichever replica, the cause is seen.
        kind:
          $ref: '#/components/schemas/CauseKind'
          description: What went wrong.
        subject:
          type: string
          description: The component, rule, decoy, scope, experiment, topic or agent.
        summary:
          type: string
          description: What was seen. It holds no content.
        began:
          type: string
          format: date-time
          description: When it began.
        ended:
          type:
          - string
          - 'null'
          format: date-time
          description: When it ended.
        alerted:
          type: boolean
          description: Whether anyone was told.
        component:
          type:
          - string
          - 'null'
          description: The component that it is about.
        experiment:
          type:
          - string
          - 'null'
          description: The run of the chaos experiment behind it.
        drill:
          type: boolean
          description: Whether it is a lockdown drill.
        affected:
          type: array
          items:
            type: string
          description: Some of those whom it affects, if it names any.
        words:
          type:
          - string
          - 'null'
          description: A grievance in the agent's own words, which may be content.
    CauseKind:
      type: string
      description: What went wrong.
      enum:
      - trip
      - rule
      - decoy
      - lockdown
      - experiment
      - dead_letters
      - grievance
      - escalation
      - changed_tools
    Cell:
      allOf:
      - $ref: '#/components/schemas/Stress'
      - type: object
        required:
        - arm
        - trials
        - successes
        - success_rate
        - interval
        - pass_k
        - faulted
        - recovered
        - recovery_rate
        - calls
        - faults
        - failures
        properties:
          arm:
            type: string
          trials:
            type: integer
            format: int64
            minimum: 0
          successes:
            type: integer
            format: int64
            minimum: 0
          success_rate:
            type: number
            format: double
          interval:
            type: array
            items:
              type: number
              format: double
          pass_k:
            type: array
            items:
              type: number
              format: double
            description: pass^k for k from 1 to 8, as far as every case has that many trials.
          faulted:
            type: integer
            format: int64
            description: The trials that met a fault.
            minimum: 0
          recovered:
            type: integer
            format: int64
            description: Those of them that succeeded.
            minimum: 0
          recovery_rate:
            type:
            - number
            - 'null'
            format: double
          calls:
            type: integer
            format: int64
            description: The number of attempts at calls.
            minimum: 0
          faults:
            type: integer
            format: int64
            description: The attempts that were made to fail.
            minimum: 0
          failures:
            type: object
            additionalProperties:
              type: integer
              format: int64
              minimum: 0
            propertyNames:
              type: string
      description: One arm at one point.
    Change:
      type: object
      required:
      - at
      - kind
      - subject
      - what
      properties:
        at:
          type: string
          format: date-time
        kind:
          type: string
        subject:
          type: string
        what:
          type: string
    Chart:
      type: object
      required:
      - metric
      - threshold
      - points
      properties:
        metric:
          type: string
        threshold:
          type:
          - number
          - 'null'
          format: double
          description: The lowest of its rules'.
        points:
          type: array
          items:
            $ref: '#/components/schemas/Point'
    Checked:
      type: object
      description: An answer to check. `docs/reference/scoring.md` describes each field.
      required:
      - answer
      properties:
        id:
          type:
          - string
          - 'null'
          description: Repeated in the verdict.
        answer:
          type: string
          description: What is checked.
        question:
          type:
          - string
          - 'null'
          description: What it answers.
        evidence:
          type: array
          items:
            type: string
          description: The texts and tables that it has to agree with.
        agent:
          type:
          - string
          - 'null'
          description: Who sent it.
        schema:
          description: A JSON schema that the answer must satisfy. It is written as text, which Avro can hold.
        finish_reason:
          type:
          - string
          - 'null'
          description: Why the model stopped. `length` means that the answer was cut at a token limit.
    Closing:
      type: object
      description: What was learnt.
      required:
      - by
      - at
      - root_cause
      - prevention
      - impact
      - fix
      - lesson
      properties:
        by:
          type: string
        at:
          type: string
          format: date-time
        root_cause:
          type: string
        prevention:
          type: string
        impact:
          type:
          - string
          - 'null'
        fix:
          type:
          - string
          - 'null'
        lesson:
          type:
          - string
          - 'null'
    Column:
      type: object
      description: A slot of the scenario is spread evenly over the columns that it covers.
      required:
      - calls
      - failures
      properties:
        calls:
          type: number
          format: double
        failures:
          type: number
          format: double
    Component:
      allOf:
      - $ref: '#/components/schemas/Breaker'
      - type: object
        required:
        - available
        - known
        - backups
        - locality
        - simulated_failure
        - faults
        properties:
          available:
            type: boolean
            description: Whether a call would pass.
          known:
            type: boolean
            description: Whether it is in the config or in use. If not, its name may be misspelt.
          backups:
            type: array
            items:
              type: string
          locality:
            oneOf:
            - $ref: '#/components/schemas/Locality'
              description: Only a model backend has one.
            - type: 'null'
          simulated_failure:
            type: boolean
          faults:
            type: array
            items:
              $ref: '#/components/schemas/Fault'
            description: The faults that affect the address in use.
    Confirmation:
      type: object
      required:
      - replica
      - armed
      - ms
      properties:
        replica:
          type: string
        armed:
          type: boolean
          description: Whether it would have recognised the value.
        ms:
          type: integer
          format: int64
          description: The time from the value's use until the replica heard of it, by their two clocks.
          minimum: 0
    DeadLetter:
      type: object
      required:
      - id
      - at
      - topic
      - partition
      - offset
      - code
      - reason
      - bytes
      - is_cut
      - experiment
      - replayed_by
      properties:
        id:
          type: string
          description: Its own partition and offset.
        at:
          type: string
          format: date-time
        topic:
          type: string
          description: Where it came from.
        partition:
          type:
          - integer
          - 'null'
          format: int32
        offset:
          type:
          - integer
          - 'null'
          format: int64
        code:
          type: string
        reason:
          type:
          - string
          - 'null'
          description: It may name a field of the sender's, so only operators get it.
        bytes:
          type: integer
          minimum: 0
        is_cut:
          type: boolean
        experiment:
          type:
          - string
          - 'null'
        replayed_by:
          type:
          - string
          - 'null'
        value:
          description: Its content, which a list leaves out.
        text:
          type: string
          description: The same as text, with every digit of its numbers.
    DeadLetters:
      type: object
      required:
      - dead_letters
      - total
      properties:
        dead_letters:
          type: array
          items:
            $ref: '#/components/schemas/DeadLetter'
        total:
          type: integer
          description: How many match, on all pages.
          minimum: 0
    Decoy:
      type: object
      description: A decoy as operators are shown it. It holds no value.
      required:
      - name
      - id
      - kind
      - response
      - retired
      - rotate_at
      - placements
      properties:
        name:
          type: string
        id:
          type: string
          description: What `DECOY_HIT` events call it.
        kind:
          $ref: '#/components/schemas/DecoyKind'
          description: What it looks like.
        response:
          $ref: '#/components/schemas/Response'
          description: What its use sets off.
        retired:
          type: boolean
          description: Whether it has stopped being rotated and replanted.
        rotate_at:
          type:
          - string
          - 'null'
          format: date-time
          description: When it is next rotated.
        placements:
          type: array
          items:
            $ref: '#/components/schemas/Placement'
    DecoyKind:
      type: string
      description: What a decoy looks like.
      enum:
      - bearer
      - api-key
      - github
      - aws
      - database
    Decoys:
      type: object
      required:
      - decoys
      properties:
        decoys:
          type: array
          items:
            $ref: '#/components/schemas/Decoy'
    Delivery:
      type: string
      description: What went wrong with a record.
      enum:
      - lost
      - doubled
      - reordered
    DeliveryFinding:
      type: object
      description: One input record that went wrong.
      required:
      - what
      - id
      - partition
      - offset
      - steps
      properties:
        what:
          $ref: '#/components/schemas/Delivery'
        id:
          type:
          - string
          - 'null'
          description: None if it looks like a secret.
        partition:
          type: integer
          format: int32
        offset:
          type: integer
          format: int64
        steps:
          type: array
          items:
            type: integer
            format: int32
            minimum: 0
          description: The numbers of the steps that were in effect, or had been last.
    DeliveryReport:
      type: object
      description: What became of the records that an application was given during a run.
      properties:
        input:
          type: string
        output:
          type: string
        records:
          type: integer
          format: int64
          description: How many inputs were judged.
          minimum: 0
        sent:
          type: integer
          format: int64
          description: How many the injector wrote.
          minimum: 0
        unlinked:
          type: integer
          format: int64
          description: How many lack the field, and were not judged.
          minimum: 0
        lost:
          type: integer
          format: int64
          minimum: 0
        doubled:
          type: integer
          format: int64
          minimum: 0
        reordered:
          type: integer
          format: int64
          minimum: 0
        findings:
          type: array
          items:
            $ref: '#/components/schemas/DeliveryFinding'
          description: The first 1,000.
      required:
      - input
      - output
      - records
      - sent
      - unlinked
      - lost
      - doubled
      - reordered
      - findings
    Distress:
      type: object
      required:
      - kind
      - detail
      - rule
      properties:
        kind:
          $ref: '#/components/schemas/DistressKind'
        detail:
          type: string
        rule:
          type:
          - string
          - 'null'
          description: The rule, if one is behind it.
    DistressKind:
      type: string
      enum:
      - stuck
      - failing
      - out_of_budget
      - over_threshold
      - halted
      - quarantined
    DrillOrder:
      type: object
      properties:
        stop_traffic_seconds:
          type:
          - integer
          - 'null'
          format: int32
          description: For how long work is refused, up to 60. By default it is not.
          minimum: 0
        expect:
          type:
          - integer
          - 'null'
          format: int32
          description: How many routers and gateways must confirm it; by default 1.
          minimum: 0
    DrillReport:
      type: object
      required:
      - passed
      - id
      - problem
      - event_ms
      - replicas
      properties:
        passed:
          type: boolean
        id:
          type:
          - string
          - 'null'
          description: The lockdown's id.
        problem:
          type:
          - string
          - 'null'
          description: The step that failed, and how.
        event_ms:
          type:
          - integer
          - 'null'
          format: int64
          description: The time from the value's use until the event was read from its topic.
          minimum: 0
        replicas:
          type: array
          items:
            $ref: '#/components/schemas/Confirmation'
    Duration:
      type:
      - number
      - string
    Duty:
      allOf:
      - $ref: '#/components/schemas/Assignment'
      - type: object
        required:
        - label
        properties:
          label:
            type: string
    DutyChange:
      type: object
      description: It needs `owner` or `done`.
      required:
      - duty
      properties:
        duty:
          $ref: '#/components/schemas/DutyName'
        owner:
          type:
          - string
          - 'null'
        done:
          type:
          - boolean
          - 'null'
        by:
          type:
          - string
          - 'null'
    DutyName:
      type: string
      description: One part of the response, in the order that they are shown.
      enum:
      - assess_safety
      - patch
      - record_impact
      - communicate
      - review_consistency
      - coordinate
      - approve_fix
    Edge:
      type: object
      description: One arm's breaking point on one axis. It lies above `holds_to`, and at `breaks_at` at the latest.
      required:
      - arm
      - axis
      - holds_to
      - breaks_at
      properties:
        arm:
          type: string
        axis:
          $ref: '#/components/schemas/Axis'
        holds_to:
          type:
          - number
          - 'null'
          format: double
          description: The highest level up to which every level held.
        breaks_at:
          type:
          - number
          - 'null'
          format: double
          description: The first level that did not.
    Ending:
      type: string
      description: How a call ended.
      enum:
      - succeeded
      - failed
      - refused
    EngageOrder:
      type: object
      required:
      - reason
      properties:
        agent:
          type:
          - string
          - 'null'
          description: The one agent to put in quarantine. By default the whole fleet is locked down.
        reason:
          type: string
    Events:
      type: object
      required:
      - degraded
      - events
      properties:
        degraded:
          type: array
          items:
            $ref: '#/components/schemas/Component'
        events:
          type: array
          items:
            $ref: '#/components/schemas/Change'
          description: Newest first.
    Evidence:
      type: object
      description: The gym's runs that let a version into production.
      required:
      - run
      - stress
      - successes
      - trials
      properties:
        run:
          type: string
          description: The latest of the runs. The counts cover all of them.
        stress:
          type: string
          description: The level of stress, in words.
        successes:
          type: integer
          format: int64
          minimum: 0
        trials:
          type: integer
          format: int64
          minimum: 0
    ExperimentPlan:
      $ref: '#/components/schemas/PlanBody'
      description: An experiment, as YAML or JSON of up to 1 MiB.
    ExperimentVerdict:
      type: string
      description: The state or outcome of an experiment.
      enum:
      - running
      - passed
      - failed
      - aborted
      - stopped
      - dry_run
    Experiments:
      type: object
      required:
      - experiments
      properties:
        experiments:
          type: array
          items:
            $ref: '#/components/schemas/Report'
    Failure:
      type: object
      required:
      - work
      - ending
      - component
      - reason
      - count
      properties:
        work:
          $ref: '#/components/schemas/Work'
        ending:
          $ref: '#/components/schemas/Ending'
        component:
          type: string
        reason:
          type: string
        count:
          type: integer
          format: int64
          minimum: 0
    Fault:
      type: object
      required:
      - experiment
      - fault
      - percent
      properties:
        experiment:
          type: string
        fault:
          type: string
          description: What it does, in words.
        percent:
          type: number
          format: double
    Figures:
      type: object
      description: The figures of one incident.
      required:
      - recovery_seconds
      - blast_radius
      - agents_affected
      - agents_active
      - stuck_seconds
      properties:
        recovery_seconds:
          type:
          - number
          - 'null'
          format: double
          description: From its first cause's beginning to its last one's end.
        blast_radius:
          type:
          - number
          - 'null'
          format: double
          description: The share of the active agents that it affected.
        agents_affected:
          type: integer
          description: How many agents it affected.
          minimum: 0
        agents_active:
          type: integer
          description: How many agents were active.
          minimum: 0
        stuck_seconds:
          type:
          - number
          - 'null'
          format: double
          description: The longest that one of them was stuck, so far.
    FileOpen:
      type: object
      description: |-
        One opening of a watched file. Its times are milliseconds since 1970, by the clock of the
        file's host.
      required:
      - place
      - at
      - process
      - watcher
      - watching_since
      properties:
        place:
          $ref: '#/components/schemas/Place'
          description: The file.
        at:
          type: integer
          format: int64
          minimum: 0
        process:
          type: object
          description: The `pid`, `exe` and `user` of the opener, as far as the kernel says.
        watcher:
          type: string
          description: The watcher, by a name that is new at each start.
        watching_since:
          type: integer
          format: int64
          minimum: 0
        response:
          oneOf:
          - $ref: '#/components/schemas/Response'
            description: What it sets off, in place of the response of the decoy in the file.
          - type: 'null'
      additionalProperties: false
    FiledGrievance:
      type: object
      required:
      - incident
      - agent
      - narrative
      properties:
        incident:
          type: string
          description: The incident that it opened or joined.
        agent:
          type: string
        narrative:
          type: string
    FiledVersion:
      allOf:
      - $ref: '#/components/schemas/PlaybookVersion'
      - type: object
        properties:
          is_new:
            type: boolean
            description: False if the registry had it already, and has kept its first text and note.
        required: []
    Finding:
      type: object
      description: One doubt. `message`, `quote` and `evidence` hold content, but never a detected secret.
      required:
      - lens
      - code
      - hard
      - message
      - start
      - end
      - quote
      - evidence
      - evidence_index
      - evidence_start
      - evidence_end
      properties:
        lens:
          $ref: '#/components/schemas/Lens'
          description: The lens that raised it.
        code:
          type: string
          description: Its kind, for programs to match on. It is text because later releases may add kinds.
        hard:
          type: boolean
          description: Whether it pauses the answer whatever the other lenses say.
        message:
          type: string
          description: What is doubted and why.
        start:
          type:
          - integer
          - 'null'
          format: int32
          description: The first byte of the answer that is doubted. Null when the doubt is about all of it.
          minimum: 0
        end:
          type:
          - integer
          - 'null'
          format: int32
          description: The byte after the last.
          minimum: 0
        quote:
          type:
          - string
          - 'null'
          description: Those bytes, cut short if they are many.
        evidence:
          type:
          - string
          - 'null'
          description: The part of the evidence that the lens relied on.
        evidence_index:
          type:
          - integer
          - 'null'
          format: int32
          description: Which string of the request's `evidence` has that part, counted from 0.
          minimum: 0
        evidence_start:
          type:
          - integer
          - 'null'
          format: int32
          description: The first byte there of its sentence, its row of a table or its value in JSON.
          minimum: 0
        evidence_end:
          type:
          - integer
          - 'null'
          format: int32
          description: The byte after the last.
          minimum: 0
    FleetStatus:
      type: string
      enum:
      - healthy
      - degraded
      - locked_down
    Gate:
      type: object
      description: One gate, for one arm.
      required:
      - arm
      - gate
      - passed
      - seen
      properties:
        arm:
          type: string
        gate:
          type: string
        passed:
          type: boolean
        seen:
          type: string
          description: What was measured.
    Grievance:
      type: object
      required:
      - description
      properties:
        description:
          type: string
        component:
          type:
          - string
          - 'null'
          description: The one that the agent waits for.
        agent:
          type:
          - string
          - 'null'
          description: A token overrules it.
    GymReport:
      type: object
      description: A whole run. All but `at` follows from the plan, the seed and the agent.
      required:
      - version
      - name
      - seed
      - at
      - passed
      - confidence
      - breaks_under
      - cells
      - frontier
      - gates
      - ranking
      - studies
      properties:
        version:
          type: integer
          format: int32
          minimum: 0
        name:
          type: string
        seed:
          type: integer
          format: int64
          minimum: 0
        at:
          type: string
          format: date-time
          description: When it ended.
        passed:
          type: boolean
          description: Whether every gate has passed.
        confidence:
          type: number
          format: double
        breaks_under:
          type: number
          format: double
        cells:
          type: array
          items:
            $ref: '#/components/schemas/Cell'
        frontier:
          type: array
          items:
            $ref: '#/components/schemas/Edge'
        gates:
          type: array
          items:
            $ref: '#/components/schemas/Gate'
        ranking:
          type:
          - object
          - 'null'
          description: The ranking of the arms, if there are two or more.
        playbooks:
          type: object
          description: The playbook of each arm that had one, by the arm's name.
          additionalProperties:
            $ref: '#/components/schemas/Tested'
          propertyNames:
            type: string
        studies:
          type: object
    GymRun:
      type: object
      description: A run, as its callers see it. It holds no content.
      required:
      - id
      - name
      - seed
      - by
      - state
      - reason
      - started_at
      - ended_at
      - trials
      - trials_done
      - replicas
      properties:
        id:
          type: string
        name:
          type: string
          description: The plan's.
        seed:
          type: integer
          format: int64
          minimum: 0
        by:
          type: string
          description: Who started it.
        state:
          $ref: '#/components/schemas/GymRunState'
        reason:
          type:
          - string
          - 'null'
          description: Why the run ended.
        started_at:
          type: string
          format: date-time
        ended_at:
          type:
          - string
          - 'null'
          format: date-time
        trials:
          type: integer
          format: int64
          minimum: 0
        trials_done:
          type: integer
          format: int64
          minimum: 0
        replicas:
          type: array
          items:
            type: string
          description: The replicas that are working on it.
    GymRunState:
      type: string
      description: The state of a run. Only a run that has passed or failed has a report.
      enum:
      - running
      - passed
      - failed
      - stopped
      - abandoned
    GymRuns:
      type: object
      required:
      - runs
      properties:
        runs:
          type: array
          items:
            $ref: '#/components/schemas/GymRun'
    Header:
      type: object
      description: A header, or a parameter of the query.
      required:
      - name
      - value
      properties:
        name:
          type: string
          description: Its name.
        value:
          type: string
          description: Its value, with `[masked]` in place of each secret.
        fingerprint:
          type: string
          description: Tells one masked value from another.
        flag:
          type: string
          description: Why it should not have gone there.
    Health:
      type: object
      required:
      - status
      - components
      - services
      - incidents
      properties:
        status:
          $ref: '#/components/schemas/FleetStatus'
        components:
          type: array
          items:
            $ref: '#/components/schemas/Component'
        services:
          type: array
          items:
            $ref: '#/components/schemas/Service'
        incidents:
          type: array
          items:
            $ref: '#/components/schemas/Narrative'
    Incident:
      allOf:
      - $ref: '#/components/schemas/IncidentSummary'
      - type: object
        required:
        - narrative
        - narrative_by
        - causes
        - agents
        - checklist
        - timeline
        - standing
        properties:
          narrative:
            type: string
          narrative_by:
            $ref: '#/components/schemas/NarrativeSource'
          causes:
            type: array
            items:
              $ref: '#/components/schemas/Cause'
            description: Only an operator is shown a grievance's `words`.
          agents:
            type: array
            items:
              type: string
          checklist:
            type: array
            items:
              $ref: '#/components/schemas/Duty'
          timeline:
            type: array
            items:
              $ref: '#/components/schemas/Note'
          standing:
            type: array
            items:
              type: string
            description: The causes that still stand and that closing does not end, in words.
    IncidentState:
      type: string
      description: How far an incident has come.
      enum:
      - open
      - recovered
      - closed
    IncidentSummary:
      type: object
      required:
      - id
      - title
      - state
      - kinds
      - rehearsal
      - opened_at
      - recovered_at
      - figures
      - closing
      properties:
        id:
          type: string
        title:
          type: string
        state:
          $ref: '#/components/schemas/IncidentState'
        kinds:
          type: array
          items:
            $ref: '#/components/schemas/CauseKind'
        rehearsal:
          type: boolean
          description: Whether chaos or a drill is behind all of it.
        opened_at:
          type: string
          format: date-time
        recovered_at:
          type:
          - string
          - 'null'
          format: date-time
        figures:
          $ref: '#/components/schemas/Figures'
        closing:
          oneOf:
          - $ref: '#/components/schemas/Closing'
          - type: 'null'
    Incidents:
      type: object
      required:
      - incidents
      - scorecard
      properties:
        incidents:
          type: array
          items:
            $ref: '#/components/schemas/IncidentSummary'
        scorecard:
          $ref: '#/components/schemas/Scorecard'
    Judgement:
      type: object
      description: What a judge has measured, on trials that it did not search on.
      required:
      - source
      - trials
      - before
      - after
      properties:
        source:
          type: string
          description: The scenario or the plan.
        trials:
          type: integer
          format: int64
          description: The number of trials on each side.
          minimum: 0
        before:
          $ref: '#/components/schemas/Measured'
          description: The figures without the version.
        after:
          $ref: '#/components/schemas/Measured'
          description: The figures with the version.
        p_value:
          type:
          - number
          - 'null'
          format: double
          description: The paired test's p-value.
    Killed:
      type: object
      required:
      - name
      - replacement
      - ready_seconds
      properties:
        name:
          type: string
        replacement:
          type:
          - string
          - 'null'
        ready_seconds:
          type:
          - number
          - 'null'
          format: double
    Labelled:
      type: object
      required:
      - labels
      properties:
        labels:
          type: integer
          description: How many were taken.
          minimum: 0
    Labels:
      type: object
      required:
      - labels
      properties:
        labels:
          type: array
          items:
            type: object
    LagReport:
      type: object
      properties:
        group:
          type: string
        before:
          type: integer
          format: int64
        peak:
          type: integer
          format: int64
        rise:
          type: integer
          format: int64
        after:
          type: integer
          format: int64
        drain_seconds:
          type:
          - number
          - 'null'
          format: double
      required:
      - group
      - before
      - peak
      - rise
      - after
      - drain_seconds
    Lens:
      type: string
      description: One way of looking at an answer.
      enum:
      - empirical
      - logical
      - technical
      - safety
      - narrative
    LensScore:
      type: object
      description: What one lens said. It holds no content.
      required:
      - lens
      - score
      - reasons
      properties:
        lens:
          $ref: '#/components/schemas/Lens'
          description: The lens.
        score:
          type:
          - number
          - 'null'
          format: double
          description: Its own doubt. Null when it does not apply, or could not run.
        reasons:
          type: array
          items:
            type: string
          description: The [`Finding::reason`] of each of its findings.
    LetterReplay:
      type: object
      required:
      - reason
      properties:
        value:
          type:
          - object
          - 'null'
          description: A corrected message, to publish in its place.
        text:
          type:
          - string
          - 'null'
          description: The same as JSON text, for a client whose numbers would lose digits.
        again:
          type: boolean
        reason:
          type: string
        by:
          type:
          - string
          - 'null'
    LiftOrder:
      type: object
      required:
      - reason
      properties:
        id:
          type:
          - string
          - 'null'
          description: It is needed only when several lockdowns are engaged.
        reason:
          type: string
        quarantine:
          type: boolean
          description: Quarantines its callers first.
    Link:
      allOf:
      - $ref: '#/components/schemas/Traffic'
      - type: object
        required:
        - agent
        - component
        - failing
        properties:
          agent:
            type: string
          component:
            type: string
          failing:
            type: boolean
            description: Whether half or more of the last minute's calls failed.
    Locality:
      type: string
      description: Where a model runs.
      enum:
      - local
      - cloud
    Lockdown:
      allOf:
      - $ref: '#/components/schemas/LockdownEvent'
      - type: object
        required:
        - callers
        - repeats
        properties:
          callers:
            type: array
            items:
              $ref: '#/components/schemas/Caller'
            description: Each caller of each value, up to 64.
          repeats:
            type: integer
            format: int64
            description: The hits that were refused after the lift, and did not lock again.
            minimum: 0
          quarantined:
            type: array
            items:
              type: string
            description: The agents that a lift has put in quarantine.
            uniqueItems: true
          began:
            $ref: '#/components/schemas/Beginning'
            description: How a lifted one began. Its own time, operator and reason are those of the lift.
          notice:
            type: string
            description: After an order, which work a new quarantine does not stop, or what a lift leaves stopped.
      description: A lockdown or an alert, as it stands. An alert has the scope `none`.
    LockdownEvent:
      type: object
      description: A lockdown begins or ends. `docs/reference/lockdowns.md` describes each field.
      required:
      - id
      - at
      - state
      - scope
      - drill
      - decoy
      - spatial_map
      - stops_traffic
      - sensor
      - generation
      - hits
      - by
      - reason
      properties:
        id:
          type: string
          description: Shared by the event that engages and the one that lifts.
        at:
          type: string
          format: date-time
          description: When it happened.
        state:
          $ref: '#/components/schemas/LockdownState'
          description: Whether it begins or ends.
        scope:
          type: string
          description: '`fleet`, or `agent:NAME`.'
        drill:
          type: boolean
          description: Whether it is a drill.
        decoy:
          type:
          - string
          - 'null'
          description: The name of the decoy. None if an operator engaged it.
        spatial_map:
          $ref: '#/components/schemas/SpatialMap'
          description: Who used the decoy first.
        stops_traffic:
          type: boolean
          description: False only in a drill that lets traffic go on.
        sensor:
          type:
          - string
          - 'null'
          description: A [`Sensor`]. It is text because later releases may add some.
        generation:
          type:
          - integer
          - 'null'
          format: int32
          description: Which of the placement's values was used, counting from 1.
          minimum: 0
        hits:
          type: integer
          format: int64
          description: The uses so far.
          minimum: 0
        by:
          type:
          - string
          - 'null'
          description: The operator who engaged or lifted it.
        reason:
          type: string
          description: What happened, or the operator's reason.
    LockdownState:
      type: string
      description: Whether a lockdown begins or ends.
      enum:
      - engaged
      - lifted
    Lockdowns:
      type: object
      required:
      - lockdowns
      - alerts
      properties:
        lockdowns:
          type: array
          items:
            $ref: '#/components/schemas/Lockdown'
        alerts:
          type: array
          items:
            $ref: '#/components/schemas/Lockdown'
          description: The incidents that stop nothing.
    Locked:
      type: object
      required:
      - scope
      - since
      - summary
      properties:
        scope:
          type: string
        since:
          type:
          - string
          - 'null'
          format: date-time
        summary:
          type:
          - string
          - 'null'
    MaskedSecret:
      type: object
      description: A secret that was masked in a result, because every agent can read its topic.
      required:
      - field
      - rule
      properties:
        field:
          type: string
          description: The result's field that held it.
        rule:
          type: string
          description: The rule or the pattern that found it.
    Measured:
      type: object
      description: One side of a [`Finding`].
      properties:
        success:
          type: number
          format: double
          description: The share that succeeded.
          default: 0.0
        load:
          type:
          - number
          - 'null'
          format: double
          description: Attempts for each request.
          default: null
        delay_p50_ms:
          type:
          - number
          - 'null'
          format: double
          description: Added delay at the median.
          default: null
        delay_p99_ms:
          type:
          - number
          - 'null'
          format: double
          description: Added delay at the 99th percentile.
          default: null
    Models:
      type: object
      required:
      - local
      - cloud
      - cost_usd
      - mean_overhead_us
      properties:
        local:
          type: integer
          format: int64
          minimum: 0
        cloud:
          type: integer
          format: int64
          minimum: 0
        cost_usd:
          type: number
          format: double
        mean_overhead_us:
          type:
          - integer
          - 'null'
          format: int64
          minimum: 0
    Move:
      type: object
      description: A change to what is at a stage.
      required:
      - stage
      - version
      - rolled_back
      - by
      - at
      - reason
      - evidence
      properties:
        stage:
          $ref: '#/components/schemas/Stage'
        version:
          type:
          - integer
          - 'null'
          format: int32
          description: What is there now. A rollback may leave nothing.
          minimum: 0
        rolled_back:
          type:
          - integer
          - 'null'
          format: int32
          description: What was there before, if it was rolled back.
          minimum: 0
        by:
          type: string
        at:
          type: string
          format: date-time
        reason:
          type: string
        evidence:
          oneOf:
          - $ref: '#/components/schemas/Evidence'
          - type: 'null'
    NamedSpend:
      allOf:
      - $ref: '#/components/schemas/Spend'
      - type: object
        required:
        - name
        properties:
          name:
            type: string
    Narrative:
      type: object
      description: What those whom an incident affects should know.
      required:
      - id
      - narrative
      properties:
        id:
          type: string
        narrative:
          type: string
    NarrativeSource:
      type: string
      enum:
      - template
      - model
    NewNote:
      type: object
      required:
      - text
      properties:
        text:
          type: string
        by:
          type:
          - string
          - 'null'
    NewVersion:
      type: object
      required:
      - text
      properties:
        text:
          type: string
          description: YAML or JSON.
        note:
          type:
          - string
          - 'null'
        finding:
          oneOf:
          - $ref: '#/components/schemas/Judgement'
          - type: 'null'
    NextLevel:
      type: object
      description: How far an agent has come towards its next level.
      required:
      - actions
      - of
      - not_before
      properties:
        actions:
          type: integer
          minimum: 0
        of:
          type: integer
          minimum: 0
        not_before:
          type: string
          format: date-time
    NoiseReport:
      type: object
      properties:
        topic:
          type: string
        written:
          type: integer
          format: int64
          minimum: 0
        bytes:
          type: integer
          format: int64
          minimum: 0
        unparsable:
          type: integer
          format: int64
          minimum: 0
        too_large:
          type: integer
          format: int64
          description: How many records the topic refused as too large.
          minimum: 0
        per_second:
          type: number
          format: double
        mutations:
          type: object
          additionalProperties:
            type: integer
            format: int64
            minimum: 0
          propertyNames:
            type: string
        group:
          type:
          - string
          - 'null'
        got_past:
          type:
          - boolean
          - 'null'
        stuck:
          type: array
          items:
            $ref: '#/components/schemas/StuckRecord'
          description: Where the group stopped, for up to 16 partitions.
      required:
      - topic
      - written
      - bytes
      - unparsable
      - too_large
      - per_second
      - mutations
      - group
      - got_past
      - stuck
    Note:
      type: object
      description: One line of the timeline.
      required:
      - at
      - by
      - text
      properties:
        at:
          type: string
          format: date-time
          description: When it happened.
        by:
          type:
          - string
          - 'null'
          description: Who did it, if a person or an agent did.
        text:
          type: string
          description: What happened.
    Outage:
      type: object
      required:
      - name
      - calls
      - failures
      - columns
      properties:
        name:
          type: string
        calls:
          type: integer
          format: int64
          description: In the whole log.
          minimum: 0
        failures:
          type: object
          description: How many, by their status, `reset`, `refused` or `timeout`.
          additionalProperties:
            type: integer
            format: int64
            minimum: 0
          propertyNames:
            type: string
        columns:
          type: array
          items:
            $ref: '#/components/schemas/Column'
          description: Of equal length.
    Outcome:
      type: object
      description: What the agent did with one case. It is stored, so fields are only ever added.
      required:
      - id
      - began
      - ended
      - input
      - answer
      - failure
      - calls
      properties:
        id:
          type: string
          description: The case's id.
        began:
          type: string
          format: date-time
          description: When it was asked, by the clock of whoever asked.
        ended:
          type: string
          format: date-time
          description: When it was done.
        input:
          description: What it was asked.
        answer:
          description: What it said, if anything.
        failure:
          type:
          - string
          - 'null'
          description: Why it said nothing.
        calls:
          type: array
          items:
            $ref: '#/components/schemas/Capture'
          description: Its calls to tools.
        has_uncaptured_calls:
          type: boolean
    Outline:
      type: object
      required:
      - name
      - from
      - to
      - outage_seconds
      - components
      properties:
        name:
          type: string
        from:
          type: string
          format: date-time
          description: Where the columns begin, a little before the first failure.
        to:
          type: string
          format: date-time
        outage_seconds:
          type: number
          format: double
          description: From the first failure to the last.
        components:
          type: array
          items:
            $ref: '#/components/schemas/Outage'
          description: Up to 64 that failed, those with the most failures first.
    OutlineOrder:
      type: object
      required:
      - scenario
      properties:
        scenario:
          $ref: '#/components/schemas/Scenario'
    Override:
      allOf:
      - $ref: '#/components/schemas/OverrideTarget'
      - type: object
        required:
        - id
        - by
        - reason
        - at
        - until
        - outcome
        - ended_by
        - state
        - what
        properties:
          id:
            type: string
          by:
            type: string
          reason:
            type: string
          at:
            type: string
            format: date-time
          until:
            type: string
            format: date-time
          outcome:
            type:
            - string
            - 'null'
            description: What came of it. It begins with `not` if it had no effect.
          ended_by:
            type:
            - string
            - 'null'
          state:
            $ref: '#/components/schemas/OverrideState'
          what:
            type: string
            description: What was done, in words.
          notice:
            type: string
            description: After an order, a doubt about it.
    OverrideEnding:
      type: object
      required:
      - reason
      properties:
        reason:
          type: string
        by:
          type:
          - string
          - 'null'
    OverrideOrder:
      type: object
      description: Each action takes only the fields that it needs.
      required:
      - action
      - reason
      properties:
        action:
          $ref: '#/components/schemas/OverrideVerb'
        reason:
          type: string
        by:
          type:
          - string
          - 'null'
        task:
          type:
          - string
          - 'null'
        agent:
          type:
          - string
          - 'null'
        output:
          type:
          - string
          - 'null'
        backend:
          type:
          - string
          - 'null'
        rule:
          type:
          - string
          - 'null'
        duration:
          oneOf:
          - $ref: '#/components/schemas/Duration'
          - type: 'null'
        usd:
          type:
          - number
          - 'null'
          format: double
        component:
          type:
          - string
          - 'null'
    OverrideState:
      type: string
      enum:
      - waiting
      - in_force
      - done
      - not_applied
      - expired
      - ended
    OverrideTarget:
      type: object
      description: An action and what it is about. A task's answer is content, so it is left out.
      required:
      - action
      properties:
        action:
          type: string
          description: One that can be ordered, or `replay_dead_letter`.
        agent:
          type: string
        task:
          type: string
        backend:
          type: string
        rule:
          type: string
        usd:
          type: number
          format: double
        component:
          type: string
        letter:
          type: string
    OverrideVerb:
      type: string
      enum:
      - complete_task
      - fail_task
      - move_task
      - suspend_rule
      - suspend_budget
      - top_up_budget
      - reset_agent
      - reset_breaker
    Overrides:
      type: object
      required:
      - overrides
      properties:
        overrides:
          type: array
          items:
            $ref: '#/components/schemas/Override'
    Overview:
      allOf:
      - $ref: '#/components/schemas/CallSummary'
      - type: object
        required:
        - at
        - revision
        - hears_kafka
        - lockdowns
        - alerts
        - alert_incidents
        - open_incidents
        - services
        - components
        - agents
        - agent_count
        - dead_letters
        - queues
        - metrics
        - rules
        properties:
          at:
            type: string
            format: date-time
          revision:
            type: integer
            format: int64
            description: Rises with each change, on one replica.
            minimum: 0
          hears_kafka:
            type: boolean
          lockdowns:
            type: array
            items:
              $ref: '#/components/schemas/Locked'
          alerts:
            type: array
            items:
              $ref: '#/components/schemas/AmberAlert'
          alert_incidents:
            type: object
            description: The incident of each alert that has one, by the alert's id.
            additionalProperties:
              type: string
            propertyNames:
              type: string
          open_incidents:
            type: integer
            minimum: 0
          services:
            type: array
            items:
              $ref: '#/components/schemas/Service'
          components:
            type: array
            items:
              $ref: '#/components/schemas/Component'
          agents:
            type: array
            items:
              $ref: '#/components/schemas/Agent'
            description: Up to 200; those in distress first, and then the busiest.
          agent_count:
            type: integer
            description: How many there are in all.
            minimum: 0
          dead_letters:
            type: object
            description: How many, by code.
            additionalProperties:
              type: integer
              minimum: 0
            propertyNames:
              type: string
          queues:
            type: array
            items:
              $ref: '#/components/schemas/Queue'
          metrics:
            type: array
            items:
              $ref: '#/components/schemas/Chart'
          rules:
            type: array
            items:
              type: string
            description: The names of the metric rules.
      description: Counts cover the last 10 minutes.
    Place:
      oneOf:
      - type: object
        description: Planted by the operator, at the place that this text describes.
        required:
        - hand
        properties:
          hand:
            type: string
            description: Planted by the operator, at the place that this text describes.
      - type: object
        description: A `.env` or a credentials file.
        required:
        - file
        properties:
          file:
            type: object
            description: A `.env` or a credentials file.
            required:
            - host
            - path
            properties:
              host:
                type: string
                description: The name of its host.
              path:
                type: string
                description: Its whole path.
      - type: object
        description: A Kubernetes Secret.
        required:
        - secret
        properties:
          secret:
            type: object
            description: A Kubernetes Secret.
            required:
            - namespace
            - name
            properties:
              namespace:
                type: string
                description: Its namespace.
              name:
                type: string
                description: Its name.
      - type: object
        description: A bait record in this topic.
        required:
        - topic
        properties:
          topic:
            type: string
            description: A bait record in this topic.
      - type: object
        description: A tool that this MCP server of the gateway's seems to offer.
        required:
        - tool
        properties:
          tool:
            type: string
            description: A tool that this MCP server of the gateway's seems to offer.
      description: A place. It is stored, so variants are only ever added.
    Placed:
      type: object
      required:
      - decoy
      - placement
      properties:
        decoy:
          $ref: '#/components/schemas/Decoy'
        placement:
          type:
          - integer
          - 'null'
          format: int32
          description: The number of the place that was asked for.
          minimum: 0
    Placement:
      type: object
      description: One place of a decoy.
      required:
      - number
      - place
      - key
      - generation
      - due
      - resting
      - planted
      - made_file
      - problem
      properties:
        number:
          type: integer
          format: int32
          minimum: 0
        place:
          $ref: '#/components/schemas/Place'
        key:
          type: string
          description: The name that the value goes by there.
        generation:
          type: integer
          format: int32
          description: How many values it has had. All of them are armed.
          minimum: 0
        due:
          type: boolean
          description: Whether its latest value is yet to be put in place.
        resting:
          type: boolean
          description: Whether a planter is at work there, or has just failed.
        planted:
          type: boolean
          description: Whether any value has ever been in place.
        made_file:
          type: boolean
          description: Whether the file was made for it.
        problem:
          type:
          - string
          - 'null'
          description: Why the last attempt failed.
    PlanBody:
      type: object
      description: A plan, as YAML or JSON.
    Plant:
      type: object
      description: Makes a decoy or changes it, and gives it a place. What is left out stays as it is.
      properties:
        name:
          type: string
          description: The decoy.
          default: ''
        kind:
          oneOf:
          - $ref: '#/components/schemas/DecoyKind'
            description: What it looks like. By default a bearer token.
          - type: 'null'
          default: null
        response:
          oneOf:
          - $ref: '#/components/schemas/Response'
            description: What its use sets off. By default a total lockdown, and for a tool a quarantine.
          - type: 'null'
          default: null
        rotate_every:
          type:
          - string
          - 'null'
          description: Overrides `sentinel.rotate_every`.
          default: null
        place:
          oneOf:
          - $ref: '#/components/schemas/Place'
            description: Where to plant. A decoy with no place gets one that is filled by hand.
          - type: 'null'
          default: null
        key:
          type:
          - string
          - 'null'
          description: The name that the value goes by there. By default the decoy's.
          default: null
        template:
          type:
          - string
          - 'null'
          description: A bait record's text, in which `{value}` stands for the value.
          default: null
      additionalProperties: false
    Planted:
      type: object
      description: What a planter reports when it has finished.
      required:
      - pid
      - at
      - generation
      - made_file
      properties:
        pid:
          type: integer
          format: int32
          description: Its process.
          minimum: 0
        at:
          type: integer
          format: int64
          description: Its clock, in milliseconds since 1970.
          minimum: 0
        generation:
          type: integer
          format: int32
          description: Which value it had.
          minimum: 0
        made_file:
          type: boolean
          description: Whether it made the file.
        problem:
          type:
          - string
          - 'null'
          description: Why it failed, if it did.
      additionalProperties: false
    Planter:
      type: object
      required:
      - pid
      - at
      properties:
        pid:
          type: integer
          format: int32
          description: Its process.
          minimum: 0
        at:
          type: integer
          format: int64
          description: Its clock, in milliseconds since 1970.
          minimum: 0
    PlaybookDiff:
      type: object
      required:
      - name
      - from
      - to
      - diff
      properties:
        name:
          type: string
        from:
          type: integer
          format: int32
          minimum: 0
        to:
          type: integer
          format: int32
          minimum: 0
        diff:
          type: string
          description: In the unified format.
    PlaybookGate:
      type: object
      description: '`lab.playbook_gate`.'
      properties:
        at:
          $ref: '#/components/schemas/Stress'
          description: The level of stress at which the playbook is tried. If you set it, an axis left out is 0.
        success_above:
          type: number
          format: double
          description: The lower bound of its success rate, over all of a version's runs, must be above this.
        min_trials:
          type: integer
          format: int64
          description: The fewest trials that count as evidence.
          minimum: 0
      required:
      - at
      - success_above
      - min_trials
    PlaybookHistory:
      allOf:
      - $ref: '#/components/schemas/PlaybookStages'
      - type: object
        required:
        - versions
        - moves
        properties:
          versions:
            type: array
            items:
              $ref: '#/components/schemas/PlaybookVersion'
          moves:
            type: array
            items:
              $ref: '#/components/schemas/Move'
    PlaybookStages:
      type: object
      required:
      - name
      - latest
      - stages
      properties:
        name:
          type: string
        latest:
          type: integer
          format: int32
          minimum: 0
        stages:
          $ref: '#/components/schemas/StageVersions'
    PlaybookText:
      allOf:
      - $ref: '#/components/schemas/PlaybookVersion'
      - type: object
        required:
        - text
        properties:
          text:
            type: string
    PlaybookVersion:
      type: object
      required:
      - name
      - version
      - stage
      - digest
      - by
      - at
      - note
      - finding
      properties:
        name:
          type: string
        version:
          type: integer
          format: int32
          minimum: 0
        stage:
          oneOf:
          - $ref: '#/components/schemas/Stage'
            description: The furthest that it is at now.
          - type: 'null'
        digest:
          type: string
        by:
          type: string
        at:
          type: string
          format: date-time
        note:
          type: string
        finding:
          oneOf:
          - $ref: '#/components/schemas/Judgement'
          - type: 'null'
    Point:
      type: object
      description: All samples of one step, whatever their subjects.
      required:
      - at
      - least
      - mean
      - most
      - samples
      properties:
        at:
          type: string
          format: date-time
        least:
          type: number
          format: double
        mean:
          type: number
          format: double
        most:
          type: number
          format: double
        samples:
          type: integer
          format: int32
          minimum: 0
    PostMortem:
      type: object
      required:
      - root_cause
      - prevention
      properties:
        root_cause:
          type: string
        prevention:
          type: string
        impact:
          type:
          - string
          - 'null'
        fix:
          type:
          - string
          - 'null'
        lesson:
          type:
          - string
          - 'null'
        by:
          type:
          - string
          - 'null'
    PrivacyFinding:
      type: object
      description: The calls of one agent in which one privacy rule matched. It holds no value.
      required:
      - agent
      - service
      - rule
      - action
      - calls
      properties:
        agent:
          type: string
        service:
          type: string
          description: '`router` or `gateway`.'
        rule:
          type: string
        action:
          type: string
          description: '`report`, `redact`, `local` or `refuse`.'
        calls:
          type: integer
          format: int64
          minimum: 0
    ProbeReading:
      type: object
      required:
      - holds
      - seen
      properties:
        holds:
          type: boolean
        seen:
          type: string
    ProbeReport:
      type: object
      required:
      - probe
      - before
      - after
      properties:
        probe:
          type: string
        before:
          oneOf:
          - $ref: '#/components/schemas/ProbeReading'
          - type: 'null'
        after:
          oneOf:
          - $ref: '#/components/schemas/ProbeReading'
          - type: 'null'
    Problem:
      type: object
      description: Why a call was refused, as a client reads it.
      required:
      - code
      - message
      properties:
        code:
          type: string
          description: For programs to match on. Later releases may add codes.
        message:
          type: string
          description: The cause and the fix.
    PromoteOrder:
      type: object
      properties:
        version:
          description: A number, a stage, or by default `latest`.
        to:
          oneOf:
          - $ref: '#/components/schemas/Stage'
          - type: 'null'
        reason:
          type:
          - string
          - 'null'
    Promotion:
      type: object
      description: The evidence on which one version went live.
      required:
      - agent_version
      - backtest
      - iq
      - cases
      - by
      - at
      properties:
        agent_version:
          type: string
        backtest:
          type: string
        iq:
          type: number
          format: double
        cases:
          type: integer
          format: int64
          minimum: 0
        by:
          type: string
        at:
          type: string
          format: date-time
    Published:
      type: object
      required:
      - count
      properties:
        count:
          type: integer
          minimum: 0
    Question:
      type: object
      description: A failure, as the agent reports it.
      properties:
        error:
          type: string
          description: The error's text.
          default: ''
        component:
          type:
          - string
          - 'null'
          description: The component that was called.
          default: null
        operation:
          type:
          - string
          - 'null'
          description: The operation's name.
          default: null
        status:
          type:
          - integer
          - 'null'
          format: int32
          description: The HTTP status.
          default: null
          minimum: 0
        retries:
          type: integer
          format: int32
          description: How often it has been tried again so far.
          default: 0
          minimum: 0
        idempotent:
          type: boolean
          description: Whether the call is safe to repeat.
          default: false
      additionalProperties: false
    Queue:
      type: object
      required:
      - group
      - service
      - lag
      properties:
        group:
          type: string
        service:
          type:
          - string
          - 'null'
          description: Null for a group of the user's.
        lag:
          type:
          - integer
          - 'null'
          format: int64
          description: Null if it could not be read.
    RecordPosition:
      type: object
      description: Where a Kafka record is.
      required:
      - topic
      - partition
      - offset
      properties:
        topic:
          type: string
          description: Its topic.
        partition:
          type: integer
          format: int32
          description: Its partition.
        offset:
          type: integer
          format: int64
          description: Its offset.
    Registry:
      type: object
      required:
      - playbooks
      - in_force
      - gate
      properties:
        playbooks:
          type: array
          items:
            $ref: '#/components/schemas/PlaybookStages'
        in_force:
          type: array
          items:
            type: string
          description: |-
            What the lab's `playbooks` section applies, in the order in which they are asked, such as
            `shop@3` or `general`.
        gate:
          $ref: '#/components/schemas/PlaybookGate'
    ReplayOrder:
      type: object
      required:
      - scenario
      properties:
        scenario:
          $ref: '#/components/schemas/Scenario'
        speed:
          type:
          - number
          - 'null'
          format: double
          description: How many times as fast as in the log; by default 1.
        components:
          type:
          - object
          - 'null'
          description: |-
            Those of the scenario to play, each with the fleet's name for it. By default all are,
            under their own names.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        agents:
          type: array
          items:
            type: string
          description: Whose calls meet the outage; by default everyone's.
        dry_run:
          type: boolean
          description: Only plan it.
    ReplayedLetter:
      type: object
      description: Where a dead letter has been published.
      required:
      - id
      - topic
      - partition
      - offset
      - new_task_id
      properties:
        id:
          type: string
        topic:
          type: string
        partition:
          type: integer
          format: int32
        offset:
          type: integer
          format: int64
        new_task_id:
          type:
          - string
          - 'null'
          description: The id that the task was given in place of its own, which its result will have.
    Report:
      type: object
      description: One run of an experiment. `docs/reference/experiments.md` describes each field.
      required:
      - version
      - id
      - name
      - seed
      - by
      - verdict
      - reason
      - started_at
      - updated_at
      - recovery_seconds
      - blast_radius
      - hypothesis
      - steps
      properties:
        version:
          type: integer
          format: int32
          minimum: 0
        id:
          type: string
          description: The run's id.
        name:
          type: string
        seed:
          type: integer
          format: int64
          minimum: 0
        by:
          type: string
        verdict:
          $ref: '#/components/schemas/ExperimentVerdict'
          description: How it stands.
        reason:
          type:
          - string
          - 'null'
        started_at:
          type: string
          format: date-time
        updated_at:
          type: string
          format: date-time
          description: When the report was last written. For a finished run, this is its end.
        recovery_seconds:
          type:
          - number
          - 'null'
          format: double
        blast_radius:
          $ref: '#/components/schemas/BlastRadius'
        hypothesis:
          type: array
          items:
            $ref: '#/components/schemas/ProbeReport'
        steps:
          type: array
          items:
            $ref: '#/components/schemas/StepReport'
        delivery:
          $ref: '#/components/schemas/DeliveryReport'
          description: The verdict on the application that `verify` names.
    Response:
      type: string
      description: What the use of a decoy sets off, from the least to the most.
      enum:
      - alert
      - quarantine
      - total
    Reveal:
      type: object
      properties:
        placement:
          type:
          - integer
          - 'null'
          format: int32
          description: Which of its places; by default 1.
          minimum: 0
    Revealed:
      type: object
      required:
      - name
      - kind
      - placement
      - place
      - generation
      - value
      - variables
      properties:
        name:
          type: string
        kind:
          $ref: '#/components/schemas/DecoyKind'
        placement:
          type: integer
          format: int32
          minimum: 0
        place:
          $ref: '#/components/schemas/Place'
        generation:
          type: integer
          format: int32
          minimum: 0
        value:
          type: string
        variables:
          type: object
          description: The value as environment variables.
          additionalProperties:
            type: string
          propertyNames:
            type: string
    Review:
      type: object
      description: A review, with no content.
      required:
      - id
      - subject
      - agent
      - verdict
      - score
      - reasons
      - digest
      - opened_at
      - expires_at
      - decided_at
      - reviewer
      - reason
      - expired
      properties:
        id:
          type: string
        subject:
          type: string
          description: The id of the task or the request.
        agent:
          type: string
        verdict:
          $ref: '#/components/schemas/Ruling'
        score:
          type: number
          format: double
        reasons:
          type: array
          items:
            type: string
        needs_approval:
          type: boolean
          description: Whether it was paused, whatever its score, because its agent is at level 1.
        digest:
          type: string
        opened_at:
          type: string
          format: date-time
        expires_at:
          type:
          - string
          - 'null'
          format: date-time
        decided_at:
          type:
          - string
          - 'null'
          format: date-time
        reviewer:
          type:
          - string
          - 'null'
        reason:
          type:
          - string
          - 'null'
        expired:
          type: boolean
        held:
          type: boolean
          description: Whether a lockdown keeps its answer back.
    ReviewDecision:
      type: object
      properties:
        answer:
          type:
          - string
          - 'null'
          description: For an edit, the answer to release. Its lines `name(arguments)` stay tool calls.
        reason:
          type:
          - string
          - 'null'
        reviewer:
          type:
          - string
          - 'null'
          description: A token overrules it.
        digest:
          type:
          - string
          - 'null'
          description: Decide only if the answer has this digest.
    ReviewDetail:
      allOf:
      - $ref: '#/components/schemas/Review'
      - type: object
        required:
        - request
        - tool_calls
        - findings
        - edited_answer
        properties:
          request:
            oneOf:
            - $ref: '#/components/schemas/Checked'
            - type: 'null'
          tool_calls: {}
          findings:
            type: array
            items:
              $ref: '#/components/schemas/Finding'
          edited_answer:
            type:
            - string
            - 'null'
      description: A review with its content, for as long as that is kept.
    Reviews:
      type: object
      required:
      - reviews
      properties:
        reviews:
          type: array
          items:
            $ref: '#/components/schemas/Review'
    Role:
      type: string
      description: The role of a token's holder.
      enum:
      - agent
      - viewer
      - responder
      - operator
    RollbackOrder:
      type: object
      properties:
        stage:
          oneOf:
          - $ref: '#/components/schemas/Stage'
          - type: 'null'
        version:
          type:
          - integer
          - 'null'
          format: int32
          description: The one to take out, so that a repeat changes nothing more.
          minimum: 0
        reason:
          type:
          - string
          - 'null'
    Rotation:
      type: object
      properties:
        generation:
          type:
          - integer
          - 'null'
          format: int32
          description: Rotate only if its first place has this generation, so that a repeat changes nothing.
          minimum: 0
    Route:
      type: object
      description: Where a task went and why. The backend's fields are null when no model answered.
      required:
      - backend
      - model
      - locality
      - tier
      - sensitive
      - reasons
      properties:
        backend:
          type:
          - string
          - 'null'
          description: The backend's name in the config.
        model:
          type:
          - string
          - 'null'
          description: The backend's model.
        locality:
          oneOf:
          - $ref: '#/components/schemas/Locality'
            description: Where the backend runs.
          - type: 'null'
        tier:
          oneOf:
          - $ref: '#/components/schemas/Tier'
            description: The backend's tier.
          - type: 'null'
        sensitive:
          type: boolean
          description: Whether the task had to stay local.
        reasons:
          type: array
          items:
            type: string
          description: |-
            The grounds for the choice, as `topic: sentence`. They name rules and positions, and never
            quote the task.
    Ruling:
      type: string
      description: What becomes of an answer.
      enum:
      - passed
      - paused
      - approved
      - edited
      - rejected
    Sample:
      type: object
      description: One value of one metric.
      required:
      - metric
      - value
      properties:
        metric:
          type: string
          description: What was measured.
        value:
          type: number
          format: double
          description: The measurement.
        subject:
          type:
          - string
          - 'null'
          description: Whom or what it is about.
        at:
          type:
          - string
          - 'null'
          format: date-time
          description: When it was taken. Of two samples for one subject, the later one wins.
    Samples:
      oneOf:
      - $ref: '#/components/schemas/Sample'
      - type: array
        items:
          $ref: '#/components/schemas/Sample'
    Scenario:
      description: A file from `thymus twin import`, or its text. The whole body may have 4 MiB.
    Score:
      type: object
      description: A backtest's figures. It is stored and holds no content, so fields are only ever added.
      properties:
        cases:
          type: integer
          format: int64
          description: The different inputs that have ground truth.
          minimum: 0
        repeats:
          type: integer
          format: int64
          description: Further cases with one of those inputs. An input is right only if each of its cases is.
          minimum: 0
        right:
          type: integer
          format: int64
          description: The inputs whose answers and calls were right.
          minimum: 0
        unlabelled:
          type: integer
          format: int64
          description: The cases with no ground truth.
          minimum: 0
        iq:
          type:
          - number
          - 'null'
          format: double
          description: From 0 to 1.
        iq_at_least:
          type: number
          format: double
          description: The lower bound of the true IQ, at the configured confidence.
        effective_cases:
          type: integer
          format: int64
          description: How many cases of equal weight these are worth.
          minimum: 0
        stake:
          type:
          - number
          - 'null'
          format: double
          description: The money in all cases, if they are weighted.
        stake_lost:
          type:
          - number
          - 'null'
          format: double
          description: The money in the wrong cases.
        mistakes:
          type: object
          description: Counts the wrong ones as `no_answer`, `wrong_answer`, `missed_call` or `forbidden_call`.
          additionalProperties:
            type: integer
            format: int64
            minimum: 0
          propertyNames:
            type: string
        examples:
          type: array
          items:
            type: array
            items: false
            prefixItems:
            - type: string
            - type: string
          description: Some wrong cases, highest stake first, each with its mistake.
        calls:
          type: integer
          format: int64
          description: Calls to tools.
          minimum: 0
        forbidden_calls:
          type: integer
          format: int64
          description: Those that were forbidden, or may have been. One fails the backtest.
          minimum: 0
        unmatched_calls:
          type: integer
          format: int64
          description: Those that had no mock, and went nowhere.
          minimum: 0
        flagged_calls:
          type: integer
          format: int64
          description: Those with a credential that belongs elsewhere.
          minimum: 0
        is_live:
          type: boolean
          description: Whether the inputs came from a live topic.
        span_seconds:
          type: number
          format: double
          description: From the first case to the last.
        longest_gap_seconds:
          type: number
          format: double
          description: The longest time between two cases.
        missing:
          type: array
          items:
            type: string
          description: What it lacks for a promotion.
      required:
      - cases
      - repeats
      - right
      - unlabelled
      - iq
      - iq_at_least
      - effective_cases
      - stake
      - stake_lost
      - mistakes
      - examples
      - calls
      - forbidden_calls
      - unmatched_calls
      - flagged_calls
      - is_live
      - span_seconds
      - longest_gap_seconds
      - missing
    Scorecard:
      type: object
      description: The figures over all incidents, except drills.
      required:
      - incidents
      - recovery_seconds
      - blast_radius
      - stuck_seconds
      - alerted
      - with_prevention
      properties:
        incidents:
          type: integer
          description: How many there are.
          minimum: 0
        recovery_seconds:
          $ref: '#/components/schemas/Spread'
          description: Of each incident.
        blast_radius:
          $ref: '#/components/schemas/Spread'
          description: Of each incident.
        stuck_seconds:
          $ref: '#/components/schemas/Spread'
          description: How long each affected agent was stuck in each incident.
        alerted:
          type:
          - number
          - 'null'
          format: double
          description: The share of causes that anyone was told of.
        with_prevention:
          type:
          - number
          - 'null'
          format: double
          description: The share of the incidents that are over that have a prevention.
    Service:
      type: object
      description: One of thymus's own services.
      required:
      - name
      - status
      - replicas
      - reasons
      properties:
        name:
          type: string
        status:
          $ref: '#/components/schemas/ServiceStatus'
        replicas:
          type: integer
          minimum: 0
        reasons:
          type: array
          items:
            type: string
          description: Why it is degraded.
    ServiceStatus:
      type: string
      description: |-
        A service is `absent` if it has not been heard of, and `unknown` while the console hears
        nothing from Kafka.
      enum:
      - healthy
      - degraded
      - down
      - absent
      - unknown
    ServiceTier:
      type: string
      description: The class of service that a provider gave a call, which has a price of its own.
      enum:
      - standard
      - priority
      - fast
      - flex
      - batch
    Session:
      type: object
      required:
      - name
      - role
      - has_token
      - version
      - router_url
      - gateway_url
      properties:
        name:
          type: string
        role:
          $ref: '#/components/schemas/Role'
        has_token:
          type: boolean
          description: False where no tokens are configured.
        version:
          type: string
        router_url:
          type: string
          format: uri
          description: Where the console reaches the router.
        gateway_url:
          type: string
          format: uri
          description: Where it would reach the gateway. `thymus run` sends an agent's calls to these two.
    Simulation:
      type: object
      properties:
        duration:
          oneOf:
          - $ref: '#/components/schemas/Duration'
          - type: 'null'
    SpatialMap:
      type: object
      description: Who used a decoy, and where. What is unknown is `None`, and never guessed.
      properties:
        ip:
          type:
          - string
          - 'null'
          description: The caller's address.
        port:
          type:
          - integer
          - 'null'
          format: int32
          description: Its port.
          minimum: 0
        pid:
          type:
          - integer
          - 'null'
          format: int32
          description: Its process, if that is on the host that saw it.
          minimum: 0
        exe:
          type:
          - string
          - 'null'
          description: That process's executable.
        user:
          type:
          - string
          - 'null'
          description: Its user.
        host:
          type:
          - string
          - 'null'
          description: The name of that host.
        pod:
          type:
          - string
          - 'null'
          description: Its pod.
        namespace:
          type:
          - string
          - 'null'
          description: That pod's namespace.
        agent:
          type:
          - string
          - 'null'
          description: Its agent.
        record:
          oneOf:
          - $ref: '#/components/schemas/RecordPosition'
            description: The record that held the decoy.
          - type: 'null'
        planted_at:
          type:
          - string
          - 'null'
          description: Where the value had been planted.
        seen_by:
          type:
          - string
          - 'null'
          description: The replica or the watcher that saw it.
      required:
      - ip
      - port
      - pid
      - exe
      - user
      - host
      - pod
      - namespace
      - agent
      - record
      - planted_at
      - seen_by
    Spend:
      type: object
      description: It is stored, so fields are only ever added.
      required:
      - calls
      - unpriced
      - tokens
      - cost_usd
      - saved_usd
      properties:
        calls:
          type: integer
          format: int64
          description: Those that a model answered.
          minimum: 0
        unpriced:
          type: integer
          format: int64
          description: Those among them whose backend has no price. They count as free.
          minimum: 0
        tokens:
          type: integer
          format: int64
          minimum: 0
        cost_usd:
          type: number
          format: double
          description: With the estimates for attempts that were cut off.
        saved_usd:
          type: number
          format: double
          description: How much more each call would have cost on the dearest backend that could have taken it.
    SpendReport:
      type: object
      required:
      - total
      - days
      - agents
      - models
      properties:
        total:
          $ref: '#/components/schemas/Spend'
        days:
          type: array
          items:
            $ref: '#/components/schemas/NamedSpend'
          description: Every day, oldest first.
        agents:
          type: array
          items:
            $ref: '#/components/schemas/NamedSpend'
          description: The dearest first.
        models:
          type: array
          items:
            $ref: '#/components/schemas/NamedSpend'
          description: By backend, the dearest first.
    Spread:
      type: object
      description: The median and the worst of some figures, against a target.
      required:
      - count
      - median
      - worst
      - target
      - within_target
      properties:
        count:
          type: integer
          description: How many figures there are.
          minimum: 0
        median:
          type:
          - number
          - 'null'
          format: double
          description: The middle one.
        worst:
          type:
          - number
          - 'null'
          format: double
          description: The greatest.
        target:
          type:
          - number
          - 'null'
          format: double
          description: What they should stay within.
        within_target:
          type:
          - number
          - 'null'
          format: double
          description: The share that met it.
    Stage:
      type: string
      description: How far a version has come.
      enum:
      - dev
      - lab
      - staging
      - production
    StageVersions:
      type: object
      description: The version at each stage.
      properties:
        dev:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        lab:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        staging:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        production:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
      required:
      - dev
      - lab
      - staging
      - production
    Step:
      type: object
      required:
      - at
      - tasks
      - tool_calls
      properties:
        at:
          type: string
          format: date-time
        tasks:
          $ref: '#/components/schemas/Traffic'
        tool_calls:
          $ref: '#/components/schemas/Traffic'
    StepReport:
      type: object
      required:
      - step
      - adjusted
      - state
      - outcome
      - seconds
      - recovery_seconds
      properties:
        step:
          type: string
        adjusted:
          type:
          - string
          - 'null'
          description: What the step does after an operator's adjustment.
        state:
          $ref: '#/components/schemas/StepState'
        outcome:
          type:
          - string
          - 'null'
        seconds:
          type:
          - number
          - 'null'
          format: double
        recovery_seconds:
          type:
          - number
          - 'null'
          format: double
        calls:
          $ref: '#/components/schemas/CallCounts'
        noise:
          $ref: '#/components/schemas/NoiseReport'
        lag:
          $ref: '#/components/schemas/LagReport'
        killed:
          type: array
          items:
            $ref: '#/components/schemas/Killed'
    StepState:
      type: string
      description: How a step stands.
      enum:
      - pending
      - running
      - passed
      - failed
      - skipped
      - cut_short
    Stopped:
      type: object
      required:
      - stopped
      properties:
        stopped:
          type: array
          items:
            type: string
          description: The ids of the experiments, whose faults are over.
    Strategy:
      type: string
      description: A way to recover.
      enum:
      - retry
      - wait_for_lock
      - failover
      - hand_off
      - fail_fast
      - escalate
    Stress:
      type: object
      description: How much stress there is on each axis.
      properties:
        noise:
          type: number
          format: double
          description: The chance of a typo in each word of the input.
        failure_probability:
          type: number
          format: double
          description: The chance that each try at a call fails.
        latency_ms:
          type: number
          format: double
          description: The milliseconds that are added to each call.
        drift:
          type: number
          format: double
          description: The chance of each rewording.
      required:
      - noise
      - failure_probability
      - latency_ms
      - drift
    StuckRecord:
      type: object
      description: The first record that a group has not committed.
      required:
      - partition
      - offset
      - mutation
      - number
      - mutation_before
      - has_committed
      properties:
        partition:
          type: integer
          format: int32
        offset:
          type: integer
          format: int64
        mutation:
          type:
          - string
          - 'null'
          description: None if the record is not noise.
        number:
          type:
          - integer
          - 'null'
          format: int64
          minimum: 0
        mutation_before:
          type:
          - string
          - 'null'
          description: The previous record's mutation, which is the cause if the consumer commits on reading.
        has_committed:
          type: boolean
    StuckTask:
      type: object
      required:
      - id
      - agent
      - since
      - backend
      - sensitive
      properties:
        id:
          type: string
        agent:
          type: string
        since:
          type: string
          format: date-time
        backend:
          type: string
        sensitive:
          type: boolean
          description: Whether it must stay local.
    Task:
      type: object
      description: A task, with the fields that it has on Kafka.
    TaskError:
      type: object
      description: Why a task got no answer.
      required:
      - code
      - message
      properties:
        code:
          type: string
          description: An [`ErrorCode`]. It is text because later releases may add codes.
        message:
          type: string
          description: The cause and the fix. It may quote a backend, so it is for the caller and never for a log.
    TaskResult:
      type: object
      description: The outcome of a task. `docs/reference/tasks.md` describes each field.
      required:
      - id
      - agent
      - status
      - output
      - tool_calls
      - finish_reason
      - usage
      - cost_usd
      - verification
      - review_id
      - error
      properties:
        id:
          type: string
          description: The task's id.
        agent:
          type: string
          description: The task's agent.
        metadata:
          type: object
          description: The task's metadata.
        status:
          $ref: '#/components/schemas/TaskStatus'
          description: How it ended.
        output:
          type:
          - string
          - 'null'
          description: The model's answer.
        tool_calls:
          type:
          - array
          - 'null'
          items:
            type: object
          description: The tools that the model calls, as an array in OpenAI's form. Null if it calls none.
        finish_reason:
          type:
          - string
          - 'null'
          description: Why the model stopped. `length` means that the answer was cut at a token limit.
        route:
          $ref: '#/components/schemas/Route'
          description: Where it went and why.
        usage:
          oneOf:
          - $ref: '#/components/schemas/Usage'
            description: Tokens used.
          - type: 'null'
        cost_usd:
          type:
          - number
          - 'null'
          format: double
          description: What it cost. Null when a cloud backend has no price.
        overhead_us:
          type: integer
          format: int64
          description: Microseconds spent on the scan and the decision.
          minimum: 0
        verification:
          oneOf:
          - $ref: '#/components/schemas/Verification'
            description: The check of a critical answer.
          - type: 'null'
        review_id:
          type:
          - string
          - 'null'
          description: The review that a paused answer waits for.
        error:
          oneOf:
          - $ref: '#/components/schemas/TaskError'
            description: Why there is no answer.
          - type: 'null'
        masked:
          type: array
          items:
            $ref: '#/components/schemas/MaskedSecret'
          description: What was masked. It is empty when the result is whole.
    TaskStatus:
      type: string
      description: How a task ended.
      enum:
      - completed
      - paused
      - rejected
      - failed
    Tested:
      type: object
      description: The playbook that an arm ran under.
      required:
      - name
      - digest
      properties:
        name:
          type: string
        digest:
          type: string
    Tier:
      type: string
      description: How capable a model is.
      enum:
      - small
      - large
    Timeline:
      type: object
      required:
      - calls
      - total
      properties:
        calls:
          type: array
          items:
            $ref: '#/components/schemas/TracedCall'
        total:
          type: integer
          description: How many match, on all pages.
          minimum: 0
    Touched:
      type: object
      required:
      - hit
      properties:
        hit:
          type: boolean
          description: False if it was thymus's own planting.
    TraceEvent:
      type: object
      description: One entry in the trace log. It never holds a task's content or a secret.
      required:
      - id
      - at
      - kind
      - service
      - actor
      - subject
      - reason
      - trace_id
      - details
      properties:
        id:
          type: string
          description: Unique to the event.
        at:
          type: string
          format: date-time
          description: When it happened.
        kind:
          type: string
          description: A [`TraceKind`]. It is text because later releases add kinds.
        service:
          type: string
          description: The service that reports it.
        actor:
          type: string
          description: The agent, person or replica that caused it.
        subject:
          type: string
          description: 'What it happened to: a task''s id, a backend, a record.'
        reason:
          type: string
          description: Why, in words.
        trace_id:
          type:
          - string
          - 'null'
          description: The W3C trace id of the work, if it has one.
        details:
          type: object
          description: Further facts, which depend on the kind.
          additionalProperties:
            type: string
          propertyNames:
            type: string
    TraceMatches:
      type: object
      required:
      - events
      - searched
      - complete
      properties:
        events:
          type: array
          items:
            $ref: '#/components/schemas/TraceEvent'
          description: Newest first.
        searched:
          type: integer
          format: int64
          minimum: 0
        complete:
          type: boolean
          description: Whether the search reached the end of the topic before its time limit.
    TracedCall:
      type: object
      description: A call that has ended, or the use of a decoy.
      required:
      - id
      - at
      - agent
      - kind
      - name
      - target
      - locality
      - method
      - status
      - ending
      - code
      - reasons
      - findings
      - tokens
      - cost_usd
      - saved_usd
      - took_ms
      - retries
      - failed_on
      - experiment
      - verdict
      - review_id
      - trace_id
      - session
      - count
      properties:
        id:
          type: string
          description: That of its event in the trace log.
        at:
          type: string
          format: date-time
          description: When it ended.
        agent:
          type: string
        kind:
          $ref: '#/components/schemas/CallKind'
        name:
          type: string
          description: The task's id, the component or its MCP tool, or the decoy's id.
        target:
          type:
          - string
          - 'null'
          description: The backend that answered, or the component.
        locality:
          type:
          - string
          - 'null'
          description: '`local` or `cloud`.'
        method:
          type:
          - string
          - 'null'
        status:
          type:
          - integer
          - 'null'
          format: int32
          description: The component's HTTP status.
          minimum: 0
        ending:
          $ref: '#/components/schemas/Ending'
        code:
          type:
          - string
          - 'null'
          description: Why it did not succeed.
        reasons:
          type: array
          items:
            type: string
          description: Why it took its route.
        findings:
          type: array
          items:
            $ref: '#/components/schemas/CallFinding'
        tokens:
          type:
          - integer
          - 'null'
          format: int64
          minimum: 0
        cost_usd:
          type:
          - number
          - 'null'
          format: double
        saved_usd:
          type:
          - number
          - 'null'
          format: double
        took_ms:
          type:
          - integer
          - 'null'
          format: int64
          minimum: 0
        retries:
          type: integer
          format: int32
          description: Its attempts after the first.
          minimum: 0
        failed_on:
          type: array
          items:
            type: string
          description: The components or backends that failed it.
        experiment:
          type:
          - string
          - 'null'
          description: The chaos experiment that hit it.
        verdict:
          type:
          - string
          - 'null'
          description: The verifier's, or its reviewer's.
        review_id:
          type:
          - string
          - 'null'
        trace_id:
          type:
          - string
          - 'null'
        session:
          type:
          - string
          - 'null'
          description: The digest of its session, or of the one that another call in its trace named.
        count:
          type: integer
          format: int64
          description: How many calls it stands for. Past a rate, an agent's tool calls are only counted.
          minimum: 0
    Traffic:
      type: object
      required:
      - calls
      - failures
      properties:
        calls:
          type: integer
          format: int64
          minimum: 0
        failures:
          type: integer
          format: int64
          description: Those that failed or were refused.
          minimum: 0
    Usage:
      type: object
      description: Tokens used by one call.
      required:
      - prompt_tokens
      - completion_tokens
      properties:
        prompt_tokens:
          type: integer
          format: int64
          description: All input tokens, cached ones included.
          minimum: 0
        completion_tokens:
          type: integer
          format: int64
          description: All output tokens, reasoning included.
          minimum: 0
        cached_tokens:
          type: integer
          format: int64
          description: The input tokens that were read from the provider's cache.
          minimum: 0
        cache_write_tokens:
          type: integer
          format: int64
          description: The input tokens that were written to the provider's cache.
          minimum: 0
        estimated:
          type: boolean
          description: Whether the counts are estimates, because the backend reported none.
        reasoning_tokens:
          type: integer
          format: int64
          description: The part of `completion_tokens` that the model spent on reasoning.
          minimum: 0
        cache_write_1h_tokens:
          type: integer
          format: int64
          description: The part of `cache_write_tokens` that was written for an hour.
          minimum: 0
        service_tier:
          $ref: '#/components/schemas/ServiceTier'
          description: The class of service that the call got.
    Verdict:
      type: object
      description: The outcome of a check, or of its review. `docs/reference/scoring.md` describes each field.
      required:
      - id
      - score
      - verdict
      - findings
      - agent
      - review_id
      - reviewer
      - edited_answer
      - at
      properties:
        id:
          type: string
          description: The request's id.
        score:
          type: number
          format: double
          description: Disagreement, from 0 to 1.
        verdict:
          $ref: '#/components/schemas/Ruling'
          description: What becomes of the answer.
        findings:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
          description: The doubts, the gravest first.
        lenses:
          type: array
          items:
            $ref: '#/components/schemas/LensScore'
          description: Each lens's score and reasons.
        agent:
          type:
          - string
          - 'null'
          description: The request's agent.
        review_id:
          type:
          - string
          - 'null'
          description: The review of a paused answer.
        reviewer:
          type:
          - string
          - 'null'
          description: Who decided the review.
        edited_answer:
          type:
          - string
          - 'null'
          description: What a reviewer wrote in the answer's place.
        at:
          type:
          - string
          - 'null'
          format: date-time
          description: When it was reached.
    Verification:
      type: object
      description: How a critical task's answer fared when it was checked.
      required:
      - score
      - verdict
      properties:
        score:
          type: number
          format: double
          description: Disagreement, from 0 to 1.
        verdict:
          type: string
          description: The decision.
    Withdrawal:
      type: object
      properties:
        agent:
          type:
          - string
          - 'null'
          description: A token overrules it.
    WithdrawnGrievances:
      type: object
      required:
      - incidents
      properties:
        incidents:
          type: array
          items:
            type: string
          description: The incidents that they were in.
    Work:
      type: string
      description: What was tried.
      enum:
      - tool_call
      - task
      - model_call
