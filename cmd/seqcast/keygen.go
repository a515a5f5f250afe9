package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/seqcast/seqcast/transport"
)

func keygenCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:     "keygen",
		Short:   "Write a new secret to standard output",
		Example: "  (umask 077; seqcast keygen > bus.secret)",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Println(transport.NewSecret().Hex())
			return err
		},
	}
}
