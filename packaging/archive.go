package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"
)

const (
	plain      fs.FileMode = 0o644
	executable fs.FileMode = 0o755
)

// An archive gathers files. It keeps its errors until it is written.
type archive struct {
	files []file
	date  time.Time
	err   error
}

type file struct {
	name    string
	content []byte
	mode    fs.FileMode
}

// newArchive starts an archive with the licence.
func newArchive(date time.Time) *archive {
	a := &archive{date: date}
	a.copy("LICENSE", "LICENSE", plain)
	return a
}

func (a *archive) add(name string, content []byte, mode fs.FileMode) {
	a.files = append(a.files, file{name, content, mode})
}

func (a *archive) note(err error) { a.err = errors.Join(a.err, err) }

func (a *archive) copy(name, source string, mode fs.FileMode) {
	content, err := os.ReadFile(source)
	a.note(err)
	a.add(name, content, mode)
}

// fillIn adds a JSON file with some of its top-level fields set.
func (a *archive) fillIn(name, source string, fields map[string]any) {
	manifest := map[string]any{}
	a.note(readJSON(source, &manifest))
	maps.Copy(manifest, fields)
	content, err := json.MarshalIndent(manifest, "", "  ")
	a.note(err)
	a.add(name, append(content, '\n'), plain)
}

// writeTarball puts the files in the folder that npm expects.
func (a *archive) writeTarball(path string) error {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	w := tar.NewWriter(compressor)
	for _, f := range a.files {
		a.note(w.WriteHeader(&tar.Header{Name: "package/" + f.name, Size: int64(len(f.content)), Mode: int64(f.mode), ModTime: a.date}))
		_, err := w.Write(f.content)
		a.note(err)
	}
	a.note(w.Close())
	a.note(compressor.Close())
	return a.save(path, out.Bytes())
}

func (a *archive) writeZip(path string) error {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range a.files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: a.date}
		header.SetMode(f.mode)
		entry, err := w.CreateHeader(header)
		if err == nil {
			_, err = entry.Write(f.content)
		}
		a.note(err)
	}
	a.note(w.Close())
	return a.save(path, out.Bytes())
}

func (a *archive) save(path string, content []byte) error {
	if a.note(os.MkdirAll(filepath.Dir(path), executable)); a.err != nil {
		return a.err
	}
	return os.WriteFile(path, content, plain)
}
