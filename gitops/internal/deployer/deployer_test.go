package deployer

import "testing"

func TestHere(t *testing.T) {
	const origin = "https://github.com/Acme/Fleet.git"
	for _, c := range []struct {
		origin, url string
		want        bool
	}{
		{origin, "https://github.com/acme/fleet", true},
		{origin, " HTTP://www.GitHub.com/acme/fleet.git/ ", true},
		{origin, "https://bot:se/cr@et@github.com:443/acme/fleet", true},
		{origin, "ssh://git@github.com:22/acme/fleet", true},
		{origin, "ssh://git@ssh.github.com:443/acme/fleet", true},
		{origin, "git@github.com:acme/fleet.git", true},
		{origin, "git@github.com:/acme/fleet", true},
		{origin, "git@github.com/acme/fleet", true},
		{origin, "ssh://git@github.com:acme/fleet", true},
		{origin, "https://github.com:acme/fleet", true},
		{origin, "https:/github.com//acme/fleet", true},
		{origin, "https//github.com/acme/fleet", true},
		{origin, "git::https://github.com/acme/fleet?ref=main", true},
		{origin, "github.com/acme/fleet", true},
		{origin, "https://github.com/acme/fleet-two", false},
		{origin, "https://github.com/fork/fleet", false},
		{origin, "https://gitlab.com/acme/fleet", false},
		{origin, "https://github.com.example.com/acme/fleet", false},
		{origin, "/srv/acme/fleet", false},
		{"git@host:42team/fleet", "https://host/42team/fleet", true},
		{"git@host:/acme/fleet", "https://host/acme/fleet", true},
		{"host:/acme/fleet", "https://host/acme/fleet", true},
		{"http://host:3000/acme/fleet", "ssh://git@host:2222/acme/fleet", true},
		{"http://host:3000/acme/fleet", "http://host:4000/acme/fleet", false},
		{"https://acme@dev.azure.com/acme/ops/_git/fleet", "git@ssh.dev.azure.com:v3/acme/ops/fleet", true},
		{"https://host/scm/ops/fleet.git", "ssh://git@host:7999/ops/fleet.git", true},
		{"https://host/scm/fleet.git", "git@host:scm/fleet.git", true},
	} {
		if got := NewSite(c.origin, "", "", nil).Here(c.url, !c.want); got != c.want {
			t.Errorf("in %s, Here(%q) = %v", c.origin, c.url, got)
		}
	}
}

func TestAnOriginThatSaysNothingLeavesItToTheCaller(t *testing.T) {
	for _, origin := range []string{"", "/srv/fleet.git", "../fleet", "file:///srv/fleet"} {
		site := NewSite(origin, "", "", nil)
		if url := "https://github.com/acme/fleet"; !site.Here(url, true) || site.Here(url, false) {
			t.Errorf("the origin %q decided", origin)
		}
	}
}

func TestRepositoryShowsNoCredential(t *testing.T) {
	for _, url := range []string{
		"https://token@host/acme/lib.git", "https://bot:p/a?s#s@host/acme/lib", "https://host/acme/lib?private_token=x", "bot:pass@host:acme/lib",
	} {
		if got := Repository(url); got != "host/acme/lib" {
			t.Errorf("Repository(%q) = %q", url, got)
		}
	}
}

func TestParseRevision(t *testing.T) {
	for name, want := range map[string]Revision{
		"": {}, "HEAD": {}, "main": {Name: "main"}, "refs/heads/v1.2": {Name: "v1.2"}, "release-1.2": {Name: "release-1.2"}, "v2": {Name: "v2"},
	} {
		if got := ParseRevision(name); got != want {
			t.Errorf("ParseRevision(%q) = %+v, want %+v", name, got, want)
		}
	}
	for _, name := range []string{"v1.2.3", "1.2", "1.2.3-rc.1", "1.*", ">=1.0.0", "~1.2", "*", "refs/tags/prod", "4e22a3c"} {
		if !ParseRevision(name).Pinned {
			t.Errorf("%q is not pinned", name)
		}
	}
}

func TestDeployed(t *testing.T) {
	for wanted, want := range map[string]string{"": "2.1.0", "*": "2.1.0", "1.x": "v1.4.2", ">=3": ">=3", "1.0.0": "1.0.0", "latest": "latest"} {
		if got := Deployed(wanted, "", "2.1.0", "v1.4.2"); got != want {
			t.Errorf("Deployed(%q) = %q, want %q", wanted, got, want)
		}
	}
}

func TestHoldsObjects(t *testing.T) {
	for text, want := range map[string]bool{
		"apiVersion: v1\nkind: Pod\n":                        true,
		"\ufeffapiVersion: v1\r\nkind: Pod\r\n":              true,
		"# first\n---\n---\n  kind: Pod\n  apiVersion: v1\n": true,
		`{"apiVersion": "v1", "kind": "Pod"}`:                true,
		`{"apiVersion": "v1", "kind": `:                      true,
		"":                                                   false,
		"- apiVersion\n":                                     false,
		"apiVersion: v2\nname: chart\n":                      false,
		"extra:\n  apiVersion: v1\n  kind: Pod\n":            false,
		"{{ broken":                                          false,
	} {
		if got := HoldsObjects([]byte(text)); got != want {
			t.Errorf("HoldsObjects(%q) = %v", text, got)
		}
	}
}
