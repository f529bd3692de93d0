# For `azd up` with the extension azure.ai.agents. It has not been deployed.
name: flock-help-desk
services:
  help-desk:
    host: azure.ai.agent
    language: docker
    project: .
    docker:
      path: Dockerfile
      context: ../..
      remoteBuild: true
    kind: hosted
    name: help-desk
    protocols:
      - protocol: responses
        version: 2.0.0
