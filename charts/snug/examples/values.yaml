# helm install snug charts/snug --namespace snug --create-namespace --values charts/snug/examples/values.yaml
bot:
  repo: https://github.com/acme/fleet
  roots: [clusters/prod]
  schedule: "0 6 * * 1-5"
  timeZone: Europe/Berlin
