//go:build !linux

package testnet

import "testing"

func TestMain(m *testing.M) { Main(m) }
