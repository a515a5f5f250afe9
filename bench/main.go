// Bench measures seqcast beside raw sockets, ZeroMQ and NATS, on hosts that
// are network namespaces. README.md gives the method.
package main

import (
	"fmt"
	"os"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
