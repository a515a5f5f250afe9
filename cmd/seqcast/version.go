package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Println("seqcast version", version())
			return err
		},
	}
}

// stamped is set by the linker in a release archive.
var stamped string

// version returns the stamped version, or else the module's, which the go command takes from the tag or commit.
func version() string {
	release := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		release = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(stamped, release), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
