// Package buildinfo tells which build is running, from what the Go toolchain
// records in every binary.
package buildinfo

import (
	"runtime"
	"runtime/debug"
)

// Info describes a build. It is the JSON output of the version command.
type Info struct {
	// Version is the main module's, or v0.0.0-devel where the build has none.
	Version string `json:"version"`
	// Commit and CommitTime are empty unless the build came from a checkout.
	Commit     string `json:"commit"`
	CommitTime string `json:"commitTime"`
	Modified   bool   `json:"modified"`
	// Kubernetes is the version of k8s.io/apiserver.
	Kubernetes string `json:"kubernetes"`
	GoVersion  string `json:"goVersion"`
	Platform   string `json:"platform"`
}

// Read returns the running build.
func Read() Info {
	info := Info{Version: "v0.0.0-devel", GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return info
	}
	if v := build.Main.Version; v != "" && v != "(devel)" {
		info.Version = v
	}
	for _, module := range build.Deps {
		if module.Path == "k8s.io/apiserver" {
			info.Kubernetes = module.Version
		}
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			info.Commit = setting.Value
		case "vcs.time":
			info.CommitTime = setting.Value
		case "vcs.modified":
			info.Modified = setting.Value == "true"
		}
	}
	return info
}
