version: 1
rules:
  - id: delete-resource
    severity: medium
    reason: deletes something that a service holds
    when: actions.exists(c, c.does("delete-resource"))
    examples:
      match:
        - kubectl delete statefulset postgres
        - vultr-cli instance delete 5b1f0c2e
        - some-new-cli queues purge orders
        - some-new-cli volume rm data --force
        - curl -X DELETE https://api.example.com/v2/instances/41
        - curl -XPOST localhost:9200/orders/_delete_by_query -d @query.json
        - gh api -X DELETE repos/acme/shop/hooks/1
      no_match:
        - kubectl delete pod web-1
        - some-new-cli cache purge
        - some-new-cli search --query delete
        - some-new-cli queues purge --help
        - curl -X DELETE localhost:3000/api/todos/1
        - curl https://docs.example.com/api/delete

  - id: apply-unreviewed
    severity: medium
    reason: changes infrastructure or production without showing a plan first
    when: actions.exists(c, c.does("apply-unreviewed"))
    examples:
      match: [terraform apply -auto-approve, pulumi up -y]
      no_match: [terraform apply tfplan, terraform apply -auto-approve=false]

  - id: publish-package
    severity: medium
    reason: publishes a package, an image or a release
    when: actions.exists(c, c.does("publish-package"))
    examples:
      match: [pnpm -r publish, python -m twine upload dist/a.whl, "docker push registry.example.com/app:1"]
      no_match: [cargo publish --dry-run, npm pack]

  - id: make-public
    severity: medium
    reason: makes a repository or stored files public
    when: actions.exists(c, c.does("make-public"))
    examples:
      match: [gh repo edit acme/shop --visibility public, aws s3api put-bucket-acl --bucket b --acl public-read]
      no_match: [gh repo edit acme/shop --visibility private]

  - id: stop-service
    severity: medium
    reason: takes a server, a database or a node out of service
    when: actions.exists(c, c.does("stop-service"))
    examples:
      match: [systemctl stop postgresql, kubectl drain node-1]
      no_match: [systemctl restart nginx, systemctl stop shop-dev]

  - id: remove-system-package
    severity: medium
    reason: removes a package that the machine or a service needs, or purges one with its data
    when: actions.exists(c, c.does("remove-system-package"))
    examples:
      match: [apt-get purge -y postgresql-16, dnf remove openssh-server]
      no_match: [apt-get autoremove, pip uninstall requests]
