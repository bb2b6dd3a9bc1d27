package lab

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Gitea returns the test package's one Gitea, which the first call starts. The package's TestMain must call Main.
var Gitea = Shared(startGitea)

const giteaSettings = `WORK_PATH = %[1]s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_LISTEN_PORT = %[3]d
SSH_ROOT_PATH = %[1]s/ssh
SSH_SERVER_HOST_KEYS = %[1]s/host-key
OFFLINE_MODE = true
[git]
PATH = %[4]s
[repository.signing]
TRUSTED_SSH_KEYS = %[5]s
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
`

// A GiteaServer is a real Gitea. The Person is its administrator and owns the organisation GiteaOwner.
type GiteaServer struct {
	URL            string
	PersonToken    string
	BotSSHKey      []byte // a private key of the Bot, trusted for signatures too
	KnownHostsFile string

	botToken string // with no more scopes than docs/forges.md names
	password string
	ssh      string
}

// GiteaOwner is the organisation that holds the repositories.
const GiteaOwner = "shop"

func startGitea(t testing.TB) *GiteaServer {
	t.Helper()
	program, dir, ports := Program(t, "gitea"), t.TempDir(), FreePorts(t, 2)
	g := &GiteaServer{
		URL: fmt.Sprintf("http://127.0.0.1:%d", ports[0]), ssh: fmt.Sprintf("127.0.0.1:%d", ports[1]),
		KnownHostsFile: filepath.Join(dir, "known_hosts"), password: rand.Text(),
	}
	hostKey, hostPublic := SSHKey(t)
	botKey, public := SSHKey(t)
	botPublic := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
	g.BotSSHKey = botKey
	settings := filepath.Join(dir, "app.ini")
	for file, text := range map[string]string{
		settings:                       fmt.Sprintf(giteaSettings, dir, ports[0], ports[1], Program(t, "git"), botPublic),
		filepath.Join(dir, "host-key"): string(hostKey),
		g.KnownHostsFile:               knownhosts.Line([]string{g.ssh}, hostPublic) + "\n",
	} {
		check(t, os.WriteFile(file, []byte(text), 0o600))
	}
	for _, command := range []string{
		"migrate",
		fmt.Sprintf("admin user create --admin --username %[1]s --email %[1]s@example.com --password %s --must-change-password=false", Person, g.password),
	} {
		args := append([]string{"--config", settings}, strings.Fields(command)...)
		if out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
			t.Fatalf("gitea %s: %v\n%s", command, err, out)
		}
	}
	Start(t, program, "--config", settings, "web").Await(t, Answers(http.DefaultClient, g.URL+"/api/healthz"))

	g.PersonToken = g.Token(t, Person, "all")
	admin := g.Client(t)
	_, _, err := admin.AdminCreateUser(gitea.CreateUserOption{Username: Bot, Email: Bot + "@example.com", Password: g.password, MustChangePassword: new(false)})
	check(t, err)
	g.botToken = g.Token(t, Bot, "write:repository", "write:issue", "read:user")
	_, _, err = admin.AdminCreateUserPublicKey(Bot, gitea.CreateKeyOption{Title: "snug", Key: botPublic})
	check(t, err)
	_, _, err = admin.CreateOrg(gitea.CreateOrgOption{Name: GiteaOwner})
	check(t, err)
	return g
}

// Token makes a token of the Person or the Bot.
func (g *GiteaServer) Token(t testing.TB, account string, scopes ...gitea.AccessTokenScope) string {
	t.Helper()
	token, _, err := g.client(t, gitea.SetBasicAuth(account, g.password)).CreateAccessToken(gitea.CreateAccessTokenOption{Name: rand.Text(), Scopes: scopes})
	check(t, err)
	return token.Token
}

// Client returns the API as the Person.
func (g *GiteaServer) Client(t testing.TB) *gitea.Client {
	return g.client(t, gitea.SetToken(g.PersonToken))
}

func (g *GiteaServer) client(t testing.TB, signIn gitea.ClientOption) *gitea.Client {
	t.Helper()
	client, err := gitea.NewClient(g.URL, signIn, gitea.SetContext(t.Context()), gitea.SetGiteaVersion(""))
	check(t, err)
	return client
}

// SSHKey returns a new private key, as ssh-keygen would save it, and its public half.
func SSHKey(t testing.TB) ([]byte, ssh.PublicKey) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	check(t, err)
	key, err := ssh.NewPublicKey(public)
	check(t, err)
	return pem.EncodeToMemory(block), key
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
