package gitops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/snugbot/snug/gitops/internal/forge"
	"github.com/snugbot/snug/gitops/internal/git"
)

func (o Options) check() error {
	c := o.Credentials
	switch {
	case !slices.Contains([]Forge{"", GitHub, Gitea, Local}, o.Forge):
		return fmt.Errorf("--forge %s is unknown: use github, gitea or local", o.Forge)
	case c.isApp() && (c.AppID == 0 || len(c.AppKey) == 0):
		return errors.New("a GitHub App needs both its ID and its private key")
	case c.isApp() && o.Forge == Gitea:
		return errors.New("a GitHub App can't sign in to Gitea: give a token in SNUG_TOKEN or --token-file")
	}
	if err := git.CheckBranch(o.BranchPrefix + "x"); err != nil {
		return fmt.Errorf("%q can't begin the name of a Git branch", o.BranchPrefix)
	}
	return nil
}

func (c Credentials) isApp() bool { return c.AppID != 0 || len(c.AppKey) > 0 || c.InstallationID != 0 }

// address returns the repository that the options mean.
func (o Options) address() (git.Address, error) {
	address, err := git.ParseAddress(cmp.Or(o.Repo, "."))
	switch {
	case err != nil:
		return git.Address{}, err
	case o.Forge == Local && !address.IsFolder():
		return git.Address{}, fmt.Errorf("--forge local needs a folder, and %s is a URL: clone it first", address)
	case o.Forge == Local || IsURL(o.Repo):
		return address, nil
	}
	folder, err := git.Find(address.Path)
	if err != nil {
		return git.Address{}, err
	}
	return folder.Origin()
}

func (o Options) wanted() git.Wanted {
	if o.FilesOnly {
		return git.Wanted{Base: o.Base}
	}
	return git.Wanted{Base: o.Base, Prefix: o.BranchPrefix}
}

func openLocal(dir string, o Options) (*Repository, error) {
	if o.Forge != Local && !o.FilesOnly {
		return nil, fmt.Errorf("%s is a folder and has no forge: use --forge local, or give --repo a URL", dir)
	}
	folder, err := git.Find(dir)
	if err != nil {
		return nil, err
	}
	r := &Repository{prefix: o.BranchPrefix, url: folder.URL()}
	if r.git, err = folder.Open(o.wanted()); err != nil {
		return nil, err
	}
	if o.FilesOnly {
		return r, nil
	}
	r.pulls, err = forge.NewLocal(filepath.Join(folder.Common, "snug", "pulls"), folder.HasBranch)
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func openRemote(ctx context.Context, address git.Address, o Options) (*Repository, error) {
	c := o.Credentials
	token := cmp.Or(strings.TrimSpace(c.Token), address.Password)
	access := git.Access{Token: forge.FixedToken(token), SSHKey: c.SSHKey, KnownHostsFile: c.KnownHostsFile}
	if address.Scheme == "http" && (token != "" || c.isApp()) {
		o.Log.Warn("the token is sent unencrypted; use https", "repository", address.String())
	}

	r := &Repository{prefix: o.BranchPrefix, url: address.String()}
	if !o.FilesOnly || c.isApp() {
		pulls, tokens, err := connect(address, access.Token, o)
		if err != nil {
			return nil, err
		}
		access.Token = tokens
		if !o.FilesOnly {
			r.pulls = pulls
		}
	}
	var err error
	if r.git, err = git.Fetch(ctx, address, access, o.wanted()); err != nil {
		return nil, err
	}
	return r, nil
}

// connect returns the repository's forge, and the tokens that both it and Git use. It sends no request.
func connect(address git.Address, token forge.Token, o Options) (pullRequests, forge.Token, error) {
	c := o.Credentials
	kind := cmp.Or(o.Forge, forgeAt(address.Host))
	if c.isApp() {
		kind = GitHub
	}
	if kind == "" {
		return nil, nil, fmt.Errorf("can't tell which forge serves %s: add --forge github or --forge gitea", address)
	}
	site, err := forge.Locate(address.Web(), o.ForgeURL)
	if err != nil {
		return nil, nil, err
	}
	if site.URL.Scheme == "http" && address.Scheme != "http" {
		o.Log.Warn("the token is sent unencrypted; use https", "forge", site.URL.String())
	}
	if kind == Gitea {
		return forge.NewGitea(site, token, o.Log), token, nil
	}
	if c.isApp() {
		app := forge.App{ID: c.AppID, Installation: c.InstallationID, Key: c.AppKey}
		if token, err = app.Tokens(site, o.Log); err != nil {
			return nil, nil, err
		}
	}
	return forge.NewGitHub(site, token, o.Log), token, nil
}

// forgeAt tells a forge from the name of its host, or returns nothing.
func forgeAt(host string) Forge {
	labels := strings.Split(host, ".")
	switch {
	case slices.Contains(labels, "github") || strings.HasSuffix(host, ".ghe.com"):
		return GitHub
	case slices.Contains(labels, "gitea"):
		return Gitea
	}
	return ""
}
