// Package clusterdata gives policies what they read from the cluster: namespaces, parameters,
// lookups, schemas and authorization decisions. Nothing here stores anything in the cluster.
package clusterdata

import (
	"net/http"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// Clients are the connections that mirrors read through.
type Clients struct {
	Dynamic   dynamic.Interface
	Metadata  metadata.Interface
	Discovery *discovery.DiscoveryClient
}

// NewClients returns clients that share one HTTP client.
func NewClients(config *rest.Config, client *http.Client) (clients Clients, err error) {
	if clients.Dynamic, err = dynamic.NewForConfigAndClient(config, client); err != nil {
		return clients, err
	}
	if clients.Metadata, err = metadata.NewForConfigAndClient(config, client); err != nil {
		return clients, err
	}
	clients.Discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, client)
	return clients, err
}
