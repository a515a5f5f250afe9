//go:build !zeromq

package endpoint

import "errors"

// HaveZeroMQ says whether ZeroMQ is built in.
const HaveZeroMQ = false

func zeroMQSettings() string { return "not built in; install libzmq3-dev and build with -tags zeromq" }

func openZeroMQ(Spec) (contestant, error) { return nil, errors.New("ZeroMQ is " + zeroMQSettings()) }
