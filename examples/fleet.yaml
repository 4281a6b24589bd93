# meltemi apply examples/fleet.yaml
defaults:
  kind: load
  timezone: Europe/Oslo
  resolution: PT1H
  unit: MW
  gate: 11:30

assets:
  airport:
    kind: station
  feeder-01: &north
    country: NO
    stations: [airport]
    tags: [north]
  feeder-02:
    <<: *north
    description: The harbour
    models:
      second: {method: anfis, parameters: {rules: 2}}
  north:
    kind: portfolio
    members: {feeder-01: 1, feeder-02: 1}
