#!/bin/sh
# Turns one topic into another with an ordinary filter. It needs seqcast on the PATH.
set -eu
dir=$(mktemp -d)
seqcast logger --dir "$dir" &
logger=$!
trap 'kill "$logger"; wait "$logger"; rm -r "$dir"' EXIT

seqcast pub trades --format json --stable 1 <<'TRADES'
{"key":"AAPL","headers":{"size":"5000"},"data":"B 5000 AAPL"}
{"key":"MSFT","headers":{"size":"20"},"data":"B 20 MSFT"}
{"key":"NVDA","headers":{"size":"1200"},"data":"S 1200 NVDA"}
TRADES

seqcast sub trades --from start --until-end --where 'size>=1000' --format json |
	sed -e 's/"data":"B /"data":"bought /' -e 's/"data":"S /"data":"sold /' |
	seqcast pub trades.large --format json --stable 1

seqcast sub trades.large --from start --until-end
