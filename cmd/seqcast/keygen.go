package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/seqcast/seqcast/transport"
)

func keygenCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:     "keygen",
		Short:   "Write a new secret to standard output",
		Example: "  (umask 077; seqcast keygen > bus.secret)",
		// This runs before the environment and --config are read, which may well name a secret file.
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("secret-file") {
				return usagef("keygen writes no file; use: %s", strings.TrimSpace(cmd.Example))
			}
			return arguments(0, 0)(cmd, args)
		},
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Println(transport.NewSecret().Hex())
			return err
		},
	}
}
