// Packaging wraps the binaries that goreleaser has left in dist/ as npm packages and as an MCP
// bundle. Run it in the repository's root; packaging/build does.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	dist    = "dist"
	program = "mcp-tether"
)

// A release is what goreleaser has built.
type release struct {
	Version  string    `json:"version"`
	Date     time.Time `json:"date"`
	binaries []binary
}

// A binary has Node's names for its system and processor, which bundles use too.
type binary struct {
	os, cpu, name string
	content       []byte
}

func (b binary) platform() string { return b.os + "-" + b.cpu }

func main() {
	log.SetFlags(0)
	r, err := readRelease()
	if err == nil {
		var writing errgroup.Group
		writing.Go(r.writeBundle)
		writing.Go(r.writeLauncherPackage)
		for _, b := range r.binaries {
			writing.Go(func() error { return r.writePlatformPackage(b) })
		}
		err = writing.Wait()
	}
	if err != nil {
		log.Fatal("packaging: ", err)
	}
}

func readRelease() (*release, error) {
	var r release
	var artifacts []struct{ Type, Path, Goos, Goarch string }
	if err := errors.Join(readJSON(dist+"/metadata.json", &r), readJSON(dist+"/artifacts.json", &artifacts)); err != nil {
		return nil, err
	}
	systems := map[string]string{"darwin": "darwin", "linux": "linux", "windows": "win32"}
	processors := map[string]string{"amd64": "x64", "arm64": "arm64"}
	for _, a := range artifacts {
		if a.Type != "Binary" {
			continue
		}
		b := binary{os: systems[a.Goos], cpu: processors[a.Goarch], name: filepath.Base(a.Path)}
		if b.os == "" || b.cpu == "" {
			return nil, fmt.Errorf("no name in Node for %s/%s", a.Goos, a.Goarch)
		}
		var err error
		if b.content, err = os.ReadFile(a.Path); err != nil {
			return nil, err
		}
		r.binaries = append(r.binaries, b)
	}
	return &r, nil
}

func readJSON(path string, into any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, into)
}
