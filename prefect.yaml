# Retraining through a work pool: run `prefect deploy --all` in this folder.
# The worker needs fewword installed, and this workspace at the same path.
name: fewword

build:
  - prefect.deployments.steps.run_shell_script:
      id: workspace
      script: git rev-parse --show-toplevel
      stream_output: false

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ workspace.stdout }}"

deployments:
  - name: nightly
    entrypoint: fewword.flows.retrain:retrain
    parameters:
      root: "{{ workspace.stdout }}"
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    work_pool:
      name: fewword
