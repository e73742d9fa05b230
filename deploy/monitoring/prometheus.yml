# Scrapes one federation. Each target is a daemon's `server.listen`.
# The alerts and the dashboard rely on these job names, and on the label `subcluster`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # Routers belong to no subcluster, and their own series use that label.
  - job_name: steelwool-router
    static_configs:
      - targets: [router1.example.com:8089, router2.example.com:8089]

  - job_name: steelwool-rm
    static_configs:
      - labels: {subcluster: east}
        targets: [east-rm1.example.com:8101, east-rm2.example.com:8101, east-rm3.example.com:8101]
      - labels: {subcluster: west}
        targets: [west-rm1.example.com:8101, west-rm2.example.com:8101, west-rm3.example.com:8101]

  - job_name: steelwool-nm
    static_configs:
      - labels: {subcluster: east}
        targets: [east-node1.example.com:8041, east-node2.example.com:8041]
      - labels: {subcluster: west}
        targets: [west-node1.example.com:8041, west-node2.example.com:8041]
