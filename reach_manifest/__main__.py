"""`python -m reach_manifest` is the `reach-manifest` command."""

from reach_manifest.cli import main

main()
