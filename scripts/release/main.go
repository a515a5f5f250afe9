// Release builds the archives of a release from the commit that is checked out. See docs/releasing.md.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	allTargets = []string{"darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm64", "windows/amd64"}
	versions   = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
)

func main() {
	out := flag.String("out", "dist", "write to `DIR`/VERSION, which must not exist")
	only := flag.String("only", "", "build one `TARGET` of "+strings.Join(allTargets, ", "))
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run ./scripts/release [flags] VERSION")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 || *only != "" && !slices.Contains(allTargets, *only) {
		flag.Usage()
		os.Exit(2)
	}
	targets := allTargets
	if *only != "" {
		targets = []string{*only}
	}
	if err := release(".", flag.Arg(0), *out, targets); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// release writes out/version, with an archive for each target and their checksums.
func release(repo, version, out string, targets []string) error {
	if !versions.MatchString(version) {
		return fmt.Errorf("version %q: write it as v1.2.3 or v1.2.3-rc.1", version)
	}
	out = filepath.Join(out, version)
	if _, err := os.Lstat(out); !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s is in the way: remove it, or choose another -out", out)
	}
	work, err := os.MkdirTemp("", "seqcast-release")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	src, err := export(repo, work)
	if err != nil {
		return err
	}

	// Nothing is written until all is built, so that a failure leaves no half release.
	results := map[string][]byte{}
	var sums bytes.Buffer
	for _, target := range targets {
		fmt.Fprintln(os.Stderr, "building", target)
		system, arch, _ := strings.Cut(target, "/")
		files, err := src.contents(version, system, arch)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		pack, extension := packTar, ".tar.gz"
		if system == "windows" {
			pack, extension = packZip, ".zip"
		}
		name := fmt.Sprintf("seqcast-%s-%s-%s", version, system, arch)
		var archive bytes.Buffer
		if err := pack(&archive, name, files, src.time); err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		results[name+extension] = archive.Bytes()
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive.Bytes()), name+extension)
	}
	results["SHA256SUMS"] = sums.Bytes()
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for name, data := range results {
		if err := os.WriteFile(filepath.Join(out, name), data, 0o644); err != nil {
			return err
		}
	}
	fmt.Println(out)
	return nil
}
