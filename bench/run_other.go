//go:build !linux

package main

import "errors"

func run() error {
	return errors.New("this benchmark needs Linux's network namespaces; use `seqcast bench` here")
}
