name: profmill
description: Installs profmill, runs a project's tests with coverage, and adds the result to the job's summary

inputs:
  arguments:
    description: Further arguments of `profmill test`, quoted as in a response file
    default: ""
  working-directory:
    description: The folder of the project to test
    default: .
  test:
    description: With `false`, profmill is only installed
    default: "true"
  packages:
    description: The URL of a folder of packages, in place of this action's own release
    default: ""

runs:
  using: composite
  steps:
    - name: Install profmill
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install"
      env:
        PACKAGES: ${{ inputs.packages }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
    - name: Test with coverage
      if: inputs.test != 'false'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/action/test"
      env:
        ARGUMENTS: ${{ inputs.arguments }}
