package forge

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v60/github"
)

// renewBefore leaves a token enough life for the longest fetch or push.
const renewBefore = 10 * time.Minute

// An App is a GitHub App.
type App struct {
	ID           int64
	Installation int64  // looked up from the repository when zero
	Key          []byte // PEM
}

// Tokens returns the App's installation tokens for a repository. Each is replaced before it expires.
func (a App) Tokens(site Site, log *slog.Logger) (Token, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM(a.Key)
	if err != nil {
		return nil, fmt.Errorf("the key of GitHub App %d must be the .pem file from its settings page: %w", a.ID, err)
	}
	identify := func(context.Context) (string, error) {
		now := time.Now() // GitHub allows ten minutes, and its clock may differ
		return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
			Issuer:    strconv.FormatInt(a.ID, 10),
			IssuedAt:  jwt.NewNumericDate(now.Add(-time.Minute)),
			ExpiresAt: jwt.NewNumericDate(now.Add(9 * time.Minute)),
		}).SignedString(key)
	}
	return (&installation{app: a, github: NewGitHub(site, identify, log)}).token, nil
}

type installation struct {
	github *GitHub // signed in as the App itself

	mu      sync.Mutex
	app     App
	current *github.InstallationToken
}

func (i *installation) token(ctx context.Context) (string, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if time.Until(i.current.GetExpiresAt().Time) > renewBefore {
		return i.current.GetToken(), nil
	}
	apps, site := i.github.client.Apps, i.github.site
	if i.app.Installation == 0 {
		found, _, err := apps.FindRepositoryInstallation(ctx, site.Owner, site.Name)
		if err != nil {
			return "", i.explain(err)
		}
		i.app.Installation = found.GetID()
	}
	fresh, _, err := apps.CreateInstallationToken(ctx, i.app.Installation, &github.InstallationTokenOptions{Repositories: []string{site.Name}})
	if err != nil {
		return "", i.explain(err)
	}
	i.current = fresh
	return fresh.GetToken(), nil
}

func (i *installation) explain(err error) error {
	site := i.github.site
	switch status(err) {
	case http.StatusUnauthorized:
		return fmt.Errorf("%s refused GitHub App %d: check its ID, its private key and this machine's clock", site.URL, i.app.ID)
	case http.StatusNotFound, http.StatusUnprocessableEntity:
		return fmt.Errorf("%s has no such installation of GitHub App %d on %s/%s: install it there, or check the installation's ID and the repository's present name",
			site.URL, i.app.ID, site.Owner, site.Name)
	default:
		return Plain(err)
	}
}
