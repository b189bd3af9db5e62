package install

import "runtime/debug"

// version is set by the linker in release builds.
var version string

// Version returns the release that is running, or else the module version that the go command recorded.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(devel)"
}
