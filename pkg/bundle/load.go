package bundle

import "github.com/belay-k8s/belay/internal/plugin/bundle"

type (
	// Input says where a bundle's manifests are: Paths of files and folders, a Kustomization, or Stdin.
	Input = bundle.Input
	// Object is one manifest of a bundle, with its Source. Callers may also make their own.
	Object = bundle.Object
	// Source is the File and Line where an object's manifest starts.
	Source = bundle.Source
	// InputError is a fault in the manifests that keeps the whole bundle from being used.
	InputError = bundle.InputError
)

// Load reads a bundle, in the order of its files. Every error is an *InputError: text that cannot be read, an object
// declared twice, input past a limit, or no object at all.
func Load(in Input) ([]Object, error) { return bundle.Load(in) }
