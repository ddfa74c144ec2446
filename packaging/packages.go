package main

import (
	"fmt"
	"os"
)

func (b binary) packageName() string { return program + "-" + b.platform() }

func (r *release) writeLauncherPackage() error {
	platforms := map[string]string{}
	for _, b := range r.binaries {
		platforms[b.packageName()] = r.Version
	}
	a := newArchive(r.Date)
	a.copy("README.md", "README.md", plain)
	a.copy("bin/"+program, "packaging/npm/launcher.js", executable)
	a.copy("binary.js", "packaging/npm/binary.js", plain)
	a.copy("postinstall.js", "packaging/npm/postinstall.js", plain)
	return r.writePackage(a, program, "packaging/npm/launcher.json", map[string]any{"optionalDependencies": platforms})
}

func (r *release) writePlatformPackage(b binary) error {
	a := newArchive(r.Date)
	a.add("bin/"+b.name, b.content, executable)
	return r.writePackage(a, b.packageName(), "packaging/npm/platform.json", map[string]any{"os": []string{b.os}, "cpu": []string{b.cpu}})
}

func (r *release) writePackage(a *archive, name, manifest string, fields map[string]any) error {
	fields["name"], fields["version"] = name, r.Version
	// npm accepts a workflow's provenance only if the package names the same repository.
	if repository := os.Getenv("GITHUB_REPOSITORY"); repository != "" {
		fields["repository"] = map[string]string{"type": "git", "url": "git+https://github.com/" + repository + ".git"}
	}
	a.fillIn("package.json", manifest, fields)
	return a.writeTarball(fmt.Sprintf("%s/npm/%s-%s.tgz", dist, name, r.Version))
}

func (r *release) writeBundle() error {
	a := newArchive(r.Date)
	a.fillIn("manifest.json", "packaging/bundle/manifest.json", map[string]any{"version": r.Version})
	a.copy("server/start.sh", "packaging/bundle/start.sh", executable)
	for _, b := range r.binaries {
		// A manifest cannot choose by processor, and Windows on Arm runs x64 programs.
		if b.platform() != "win32-arm64" {
			a.add("server/"+b.platform()+"/"+b.name, b.content, executable)
		}
	}
	return a.writeZip(fmt.Sprintf("%s/%s-%s.mcpb", dist, program, r.Version))
}
