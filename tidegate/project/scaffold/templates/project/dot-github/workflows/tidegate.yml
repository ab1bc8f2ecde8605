# To deploy, make a GitHub environment for each one in tidegate.toml, with the variable AWS_ROLE_ARN:
# a role that trusts this repository through OIDC. Then use "Run workflow". To deploy each push to main,
# set the repository variable DEPLOY_ON_PUSH to an environment's name.
# For the weekly updates, turn on "Allow GitHub Actions to create and approve pull requests" in
# Settings > Actions. Such a pull request's check runs once you approve it.
name: Tidegate

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "23 5 * * 2"
  workflow_dispatch:
    inputs:
      environment:
        description: The environment to deploy
        type: environment
        required: true

permissions:
  contents: read

jobs:
  check:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    concurrency:
      # Only a pull request's newer commit may cancel a check.
      group: check-${{ github.event.pull_request.number || github.run_id }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - uses: actions/cache@v5
        with:
          path: ~/.cache/tidegate/wordpress
          key: wordpress-${{ hashFiles('tidegate.lock') }}
        if: hashFiles('tidegate.lock')
      - name: Synth, lint and diff, with no credentials
        env:
          BASE: ${{ github.event.pull_request.base.sha || (!github.event.created && github.event.before) || 'HEAD' }}
        run: tidegate check --against "$BASE"

  deploy:
    needs: check
    if: github.event_name == 'workflow_dispatch' || (github.event_name == 'push' && vars.DEPLOY_ON_PUSH)
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    environment: ${{ inputs.environment || vars.DEPLOY_ON_PUSH }}
    concurrency:
      # Cancelling the job would not stop CloudFormation, so a newer deploy waits.
      group: deploy-${{ inputs.environment || vars.DEPLOY_ON_PUSH }}
      cancel-in-progress: false
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - uses: actions/cache@v5
        with:
          path: ~/.cache/tidegate/wordpress
          key: wordpress-${{ hashFiles('tidegate.lock') }}
        if: hashFiles('tidegate.lock')
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          role-duration-seconds: 7200
          # Only for signing in. The stacks go to the region in tidegate.toml.
          aws-region: @REGION@
      - name: Deploy
        env:
          ENVIRONMENT: ${{ inputs.environment || vars.DEPLOY_ON_PUSH }}
        run: cdk deploy --all -c "env=$ENVIRONMENT" --require-approval never

  update:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - name: Update the lock and the image's revision
        env:
          GH_TOKEN: ${{ github.token }}
        # The pull request names any file that changed under the same version, for you to judge.
        run: tidegate update --security-updates --accept-changed > "$RUNNER_TEMP/changes"
      # wordpress.org replaces language packs, so keep the pinned ones for the check and the deploy.
      - uses: actions/cache@v5
        with:
          path: ~/.cache/tidegate/wordpress
          key: wordpress-${{ hashFiles('tidegate.lock') }}
        if: hashFiles('tidegate.lock')
      - name: Open the pull request, or refresh last week's
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: tidegate-update
          TITLE: Apply this week's updates
        run: |
          git add tidegate.*
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message "$TITLE" --message "$(cat "$RUNNER_TEMP/changes")"
          gh auth setup-git
          git push --force origin "HEAD:refs/heads/$BRANCH"
          open=$(gh pr list --head "$BRANCH" --json number,isCrossRepository --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if [ -n "$open" ]; then
            gh pr edit "$open" --body-file "$RUNNER_TEMP/changes"
          else
            gh pr create --head "$BRANCH" --title "$TITLE" --body-file "$RUNNER_TEMP/changes"
          fi
