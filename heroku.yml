build:
  docker:
    web: Dockerfile
run:
  web: tidegate serve
