version: 1
pullRequests:
  limit: 5
  overview: true
  author: snug[bot] <snug@example.com>
  signOff: true
  excludeAnnotations: [example.com/frozen, tier=gold]
  groupBy: namespace
  labels: [sizing, cost]
  title: "chore: ${title} for $$"
  quietTime: 2w
  freeze:
    - {from: 2026-12-20, until: 2027-01-03}
    - {cron: 0 15 * * FRI, for: 65h, timeZone: Europe/Berlin}
  overrides:
    - match: {namespace: "team-*"}
      labels: []
      reviewers: acme/platform
      direction: decreases
      minSaving: {cpu: 500m}
      namespaceLimit: 2
      autoMerge: true
      autoMergeUpTo: 15%
      freeze: []
