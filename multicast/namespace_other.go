//go:build !linux

package multicast

// namespace is empty where a process has only one network.
type namespace struct{}

func currentNamespace() (*namespace, error) { return &namespace{}, nil }

func (*namespace) do(f func() error) error { return f() }

func (*namespace) close() error { return nil }
