package recommender

// Prometheus says how to reach a Prometheus, or a Thanos, Mimir or VictoriaMetrics. The zero value names none.
type Prometheus struct {
	// URL is the part before /api/v1. Instead, Service is NAMESPACE/NAME:PORT, with an optional path after it, and is
	// reached through the API server's proxy.
	URL, Service string
	// Token is a bearer token. A TokenFile wins, and is read again as it changes.
	Token, TokenFile string
	// Username and Password are for basic authentication. The URL may hold them too.
	Username, Password string
	// CAFile has the certificates to trust, in place of the system's.
	CAFile string
	// Tenant is sent in the headers that Mimir and Thanos read.
	Tenant string
	// Labels choose one cluster's series, where a server holds several.
	Labels map[string]string
}

// Named reports whether there is a Prometheus to read.
func (p Prometheus) Named() bool {
	return p.URL != "" || p.Service != ""
}
