package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/watershed-hpc/watershed/streams"
)

const (
	defaultPort    = "8020"
	defaultTimeout = 30 * time.Second
	timeoutName    = "WATERSHED_HDFS_TIMEOUT"
)

// A config is the Hadoop client's configuration.
type config struct {
	hadoopconf.HadoopConf
	timeout     time.Duration // how long a server may be silent
	umask       fs.FileMode
	blockSize   int64 // 0 for the name node's default
	replication int   // likewise
}

func loadConfig() (*config, error) {
	conf, err := loadProperties()
	if err != nil {
		return nil, err
	}
	c := &config{HadoopConf: hadoopconf.HadoopConf{}, timeout: defaultTimeout}
	for key := range conf {
		c.HadoopConf[key] = expand(conf, key)
	}
	if text := os.Getenv(timeoutName); text != "" {
		if c.timeout, err = time.ParseDuration(text); err != nil || c.timeout <= 0 {
			return nil, fmt.Errorf("%s is %q, which is not a time such as 90s", timeoutName, text)
		}
	}
	var size streams.Size
	if size.UnmarshalText([]byte(c.get("dfs.blocksize", "0"))) != nil {
		return nil, c.invalid("dfs.blocksize")
	}
	c.blockSize = int64(size)
	if c.replication, err = strconv.Atoi(c.get("dfs.replication", "0")); err != nil || c.replication < 0 {
		return nil, c.invalid("dfs.replication")
	}
	var ok bool
	if c.umask, ok = parseUmask(c.get("fs.permissions.umask-mode", "022")); !ok {
		return nil, c.invalid("fs.permissions.umask-mode")
	}
	return c, nil
}

func (c *config) get(key, otherwise string) string { return cmp.Or(c.HadoopConf[key], otherwise) }

func (c *config) invalid(key string) error {
	return fmt.Errorf("the Hadoop configuration sets %s to %q, which is not valid", key, c.HadoopConf[key])
}

// loadProperties does not let a mistyped folder fall through to another
// cluster's, as the library would.
func loadProperties() (conf hadoopconf.HadoopConf, err error) {
	dir := os.Getenv("HADOOP_CONF_DIR")
	if dir == "" {
		conf, err = hadoopconf.LoadFromEnvironment()
	} else if conf, err = hadoopconf.Load(dir); conf == nil && err == nil {
		return nil, fmt.Errorf("HADOOP_CONF_DIR is %s, where there is no core-site.xml or hdfs-site.xml", dir)
	}
	if err != nil {
		return nil, refusal("cannot read the Hadoop configuration: " + err.Error())
	}
	return conf, nil
}

var reference = regexp.MustCompile(`\$\{[^${}]+\}`)

// expand returns a property with ${other} and ${env.NAME} filled in, at most
// 20 times as in Hadoop.
func expand(conf hadoopconf.HadoopConf, key string) string {
	value, left := strings.TrimSpace(conf[key]), 20
	for before := ""; before != value; {
		before = value
		value = reference.ReplaceAllStringFunc(value, func(ref string) string {
			name := ref[2 : len(ref)-1]
			text, ok := conf[name]
			if variable, isEnv := strings.CutPrefix(name, "env."); isEnv {
				text, ok = os.LookupEnv(variable)
			}
			if !ok || left == 0 {
				return ref
			}
			left--
			return strings.TrimSpace(text)
		})
	}
	return value
}

var symbolicUmask = regexp.MustCompile(`^([ugoa]+)=([rwx]*)$`)

// parseUmask reads "027", or what is allowed as in "u=rwx,g=rx,o=".
func parseUmask(text string) (fs.FileMode, bool) {
	if n, err := strconv.ParseUint(text, 8, 9); err == nil {
		return fs.FileMode(n), true
	}
	bits := map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777, 'r': 0o444, 'w': 0o222, 'x': 0o111}
	sum := func(letters string) (mode fs.FileMode) {
		for _, letter := range letters {
			mode |= bits[letter]
		}
		return mode
	}
	umask := fs.ModePerm
	for clause := range strings.SplitSeq(text, ",") {
		m := symbolicUmask.FindStringSubmatch(strings.TrimSpace(clause))
		if m == nil {
			return 0, false
		}
		umask &^= sum(m[1]) & sum(m[2])
	}
	return umask, true
}

// nameNodes returns the usual spelling of a URL's authority, and the
// addresses that it stands for.
func (c *config) nameNodes(authority string) (usual string, addresses []string, err error) {
	if authority == "" {
		if authority, err = c.defaultAuthority(); err != nil {
			return "", nil, err
		}
	}
	services := strings.FieldsFunc(c.HadoopConf["dfs.nameservices"], func(r rune) bool { return r == ',' || r <= ' ' })
	if service := strings.TrimSuffix(authority, ":"+defaultPort); slices.Contains(services, service) {
		if addresses = c.NamenodesForNameservice(service); len(addresses) == 0 {
			return "", nil, fmt.Errorf("the Hadoop configuration has no dfs.namenode.rpc-address for the name service %s", service)
		}
		for i := range addresses {
			if addresses[i], err = withPort(addresses[i]); err != nil {
				return "", nil, err
			}
		}
		return service, addresses, nil
	}
	address, err := withPort(authority)
	return address, []string{address}, err
}

func (c *config) defaultAuthority() (string, error) {
	url := c.get("fs.defaultFS", c.HadoopConf["fs.default.name"])
	rest, ok := strings.CutPrefix(url, "hdfs://")
	if authority, _, _ := strings.Cut(rest, "/"); ok && authority != "" {
		return authority, nil
	}
	if url == "" {
		return "", errors.New("no default name node is configured: set HADOOP_CONF_DIR, or write hdfs://host:port/path")
	}
	return "", fmt.Errorf("fs.defaultFS is %s, which names no HDFS name node: write hdfs://host:port/path", url)
}

func withPort(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port, err = net.SplitHostPort(address + ":" + defaultPort)
	}
	if strings.Contains(host, "@") {
		return "", errors.New("the URL cannot name a user: set HADOOP_USER_NAME")
	}
	if n, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || n == 0 || host == "" {
		return "", fmt.Errorf("%q is not a name node's host:port", address)
	}
	return net.JoinHostPort(strings.ToLower(host), port), nil
}
