# thymus chaos run examples/experiments/poison-records.yaml
# It works as it is under `thymus dev`. For your own consumer, change the topic, the group and the samples.
name: poison-records
description: Bad records are set aside, and hold nothing up.
seed: 7
steps:
  - noise: { topic: thymus.test.tasks, count: 300, rate: 100, samples_file: ../tasks.jsonl, group: thymus.router }
