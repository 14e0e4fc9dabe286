//go:build cluster

package hdfs

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/streams/files"
	"github.com/watershed-hpc/watershed/streams/files/filestest"
)

// startKDC starts MIT's key distribution centre, with keys in "keytab".
func (h *hadoop) startKDC(address string) {
	h.t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	for _, program := range []string{"krb5kdc", "kdb5_util", "kadmin.local", "kinit"} {
		if _, err := exec.LookPath(program); err != nil {
			h.t.Fatalf("%v: install krb5-kdc, krb5-admin-server and krb5-user", err)
		}
	}
	h.write("krb5.conf", fmt.Sprintf(`[libdefaults]
default_realm = LAB.TEST
dns_lookup_kdc = false
dns_lookup_realm = false
udp_preference_limit = 1
[realms]
LAB.TEST = {
  kdc = %s
}
`, address))
	h.write("kdc.conf", fmt.Sprintf(`[realms]
LAB.TEST = {
  kdc_listen = %[1]s
  kdc_tcp_listen = %[1]s
  database_name = %[2]s/principals
  key_stash_file = %[2]s/stash
}
[logging]
default = STDERR
`, address, h.dir))
	h.t.Setenv("KRB5_CONFIG", h.path("krb5.conf"))
	h.t.Setenv("KRB5_KDC_PROFILE", h.path("kdc.conf"))
	h.t.Setenv("KRB5CCNAME", "FILE:"+h.path("tickets"))
	run(h.t, exec.Command("kdb5_util", "create", "-s", "-P", "only for this test"))
	for _, principal := range []string{"hdfs/localhost", "HTTP/localhost", "ada"} {
		run(h.t, exec.Command("kadmin.local", "addprinc", "-randkey", principal))
		run(h.t, exec.Command("kadmin.local", "ktadd", "-k", h.path("keytab"), principal))
	}
	h.start("kdc", exec.Command("krb5kdc", "-n"))
	h.awaitPort(address)
}

func (h *hadoop) kinit(t *testing.T, args ...string) {
	run(t, exec.Command("kinit", append([]string{"-k", "-t", h.path("keytab")}, args...)...))
	must(files.Close())
}

func TestKerberos(t *testing.T) {
	h, free := newHadoop(t), freeAddresses(2)
	h.startKDC(free[0])
	h.configure(map[string]string{
		"fs.defaultFS":                              "hdfs://" + free[1],
		"dfs.namenode.http-address":                 "127.0.0.1:0",
		"hadoop.security.authentication":            "kerberos",
		"hadoop.rpc.protection":                     "privacy",
		"dfs.data.transfer.protection":              "privacy",
		"dfs.encrypt.data.transfer.cipher.suites":   "AES/CTR/NoPadding",
		"dfs.block.access.token.enable":             "true",
		"dfs.namenode.kerberos.principal":           "hdfs/_HOST@LAB.TEST",
		"dfs.datanode.kerberos.principal":           "hdfs/localhost@LAB.TEST",
		"dfs.web.authentication.kerberos.principal": "HTTP/localhost@LAB.TEST",
		"dfs.namenode.keytab.file":                  h.path("keytab"),
		"dfs.datanode.keytab.file":                  h.path("keytab"),
		"ignore.secure.ports.for.testing":           "true", // instead of HTTPS for the web pages
		"ipc.client.connect.retry.interval":         "300",
		// A data node that is late with its reports makes addBlock and complete ask for patience.
		"dfs.blockreport.incremental.intervalMsec": "300",
	})
	run(t, h.java(nameNode, "-format", "-force"))
	h.start("name", h.java(nameNode))
	h.start("data", h.java(dataNode))
	h.awaitPort(free[1])
	useConfig(t, h.dir)
	h.kinit(t, "hdfs/localhost")
	options := get(get(loadConfig()).logIn())
	admin := h.admin(options)
	must(admin.MkdirAll("/user/ada", 0o777))

	t.Run("contract", func(t *testing.T) {
		t.Setenv("HOME", t.TempDir())
		run(t, exec.Command("sh", "-ec", shown("hdfs.md", "export KRB5")+strings.TrimSpace(shown("hdfs.md", "kinit -k"))+` -t "$0" ada`, h.path("keytab")))
		t.Setenv("KRB5CCNAME", "FILE:"+os.Getenv("HOME")+"/.krb5cc")
		must(files.Close())
		if err := filestest.Check("hdfs:///user/ada"); err != nil {
			t.Error(err)
		}
		data := randomBytes(6 * mib)
		store(t, "hdfs:///user/ada/many blocks", data)
		if got, err := load("hdfs:///user/ada/many blocks"); !bytes.Equal(got, data) {
			t.Errorf("read back other bytes (%d, %v)", len(got), err)
		}
		wantError(t, stage("hdfs:///out"), `permission denied to the HDFS user "ada"`)
	})
	t.Run("expired ticket", func(t *testing.T) {
		h.kinit(t, "-l", "2s", "ada")
		time.Sleep(2100 * time.Millisecond)
		wantError(t, list("hdfs:///user"), "expired", "kinit")
	})
	t.Run("no configuration", func(t *testing.T) {
		useConfig(t, writeSite(t.TempDir(), nil))
		wantError(t, list("hdfs://"+free[1]+"/user"), "Kerberos", "HADOOP_CONF_DIR")
	})
}
