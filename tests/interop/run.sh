#!/usr/bin/env bash
# Checks `serve` with the TypeScript SDK's clients, MCP's conformance suite and an OpenID provider.
# Needs reach-manifest[dev], gitea and redis-server on PATH, and Node 22 or else micromamba, to install it from conda-forge.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: run.sh DIR, the folder to install into}"
cd "$1"

PATH=$PWD/node/bin:$PATH
if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then
    micromamba create --yes --quiet --prefix "$PWD/node" --channel conda-forge nodejs=22
    hash -r
fi
npm install --prefix . --silent --no-audit --no-fund --ignore-scripts \
    @modelcontextprotocol/sdk@1.32.3 \
    @modelcontextprotocol/client@2.6.0 \
    @modelcontextprotocol/conformance@0.2.0-alpha.12 \
    oidc-provider@9.16.1

serve=(reach-manifest serve "$here/tools.yaml" --audit off)
: >server.log
"${serve[@]}" --http --port 0 2>>server.log &
server=$!
trap 'kill $server' EXIT
until url=$(grep -o 'http://.*/mcp$' server.log); do
    kill -0 $server 2>/dev/null || { trap - EXIT; cat server.log; exit 1; }
    sleep 0.2
done

cp "$here"/{client,provider}.mjs .  # Node looks for packages beside the script
node client.mjs "$url" "${serve[@]}"
REACH_INTEROP_FOLDER=$PWD REACH_REQUIRE_PROGRAMS=1 pytest -q -m interop "$here"

# The scenarios left out need fixture tools, or features that a server of tools does not offer.
failed=0
conform() {
    for scenario in "${@:2}"; do
        if node_modules/.bin/conformance server --url "$url" --spec-version "$1" \
            --scenario "$scenario" --expected-failures "$here/untestable.yaml" >scenario.log 2>&1; then
            echo "ok  $1 $scenario: $(grep -o '^Passed: [0-9/]*' scenario.log)"
        else
            cat scenario.log
            failed=1
        fi
    done
}
both=(tools-list tools-call-simple-text tools-call-error dns-rebinding-protection server-sse-multiple-streams)
conform 2025-11-25 "${both[@]}" server-initialize server-session-lifecycle ping
conform 2026-07-28 "${both[@]}" http-header-validation server-stateless caching
exit $failed
