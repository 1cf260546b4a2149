//! A real Kubernetes control plane with RBAC. It has no kubelet, so pods stay Pending until a test says otherwise.

use serde_json::{Value, json};
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;
use tidegate_testkit::{Daemon, free_port, run, tool, wait_until};

const ADMIN_TOKEN: &str = "an-admin-token-for-tests-only";

/// Everything happens in the namespace `default`.
pub struct Kube {
    servers: Vec<Daemon>,
    port: u16,
    folder: TempDir,
}

impl Kube {
    pub fn start() -> Self {
        let mut kube = Self { servers: Vec::new(), port: free_port(), folder: TempDir::new().unwrap() };
        kube.make_keys();
        kube.write("tokens.csv", &format!("{ADMIN_TOKEN},admin,1,system:masters\n"));
        kube.write_kubeconfig("admin", ADMIN_TOKEN);
        let [client, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        kube.serve(&format!(
            "etcd --data-dir etcd --listen-client-urls {client} --advertise-client-urls {client} \
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        ));
        kube.serve(&format!(
            "kube-apiserver --etcd-servers {client} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
             --endpoint-reconciler-type none --secure-port {} --tls-cert-file tls.crt --tls-private-key-file tls.key \
             --token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range 10.0.0.0/24 \
             --service-account-issuer {} --service-account-key-file sa.key --service-account-signing-key-file sa.key",
            kube.port,
            kube.url()
        ));
        kube.wait_for("the API server", &["get", "--raw", "/readyz"]);
        kube.serve(
            "kube-controller-manager --kubeconfig admin.conf --secure-port 0 --leader-elect=false \
             --flex-volume-plugin-dir plugins --controllers deployment,replicaset,statefulset,serviceaccount",
        );
        kube.wait_for("the default service account", &["get", "serviceaccount", "default"]);
        kube
    }

    /// The value of `KUBERNETES_SERVICE_PORT`; the host is 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// Runs kubectl as the admin, and gives its output.
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        run(&mut self.kubectl_command(arguments))
    }

    /// Applies YAML or JSON.
    pub fn apply(&self, manifest: &str) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, manifest).unwrap();
        self.kubectl(&["apply", "--validate=false", "--filename", file.path().to_str().unwrap()]);
    }

    /// Creates a `Deployment` or a `StatefulSet`, whose pods have the label `app=NAME` and a grace period of 90 s.
    pub fn create(&self, kind: &str, name: &str, replicas: u32) {
        let labels = json!({"app": name});
        let container = json!({"name": "main", "image": "shop:1", "command": ["bin/run"]});
        let pod = json!({"terminationGracePeriodSeconds": 90, "containers": [container]});
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
        self.apply(
            &json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}).to_string(),
        );
    }

    /// The count of a workload such as `deployment/worker`.
    pub fn replicas(&self, workload: &str) -> u32 {
        self.kubectl(&["get", workload, "--output=jsonpath={.spec.replicas}"]).parse().unwrap()
    }

    /// The names of a workload's pods, sorted.
    pub fn pods(&self, name: &str) -> Vec<String> {
        let names = self.kubectl(&[
            "get",
            "pods",
            "--selector",
            &format!("app={name}"),
            "--output=jsonpath={.items[*].metadata.name}",
        ]);
        names.split_whitespace().map(String::from).collect()
    }

    /// Reports a pod as running and ready, as its kubelet would.
    pub fn make_ready(&self, pod: &str) {
        let status = r#"{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}"#;
        self.kubectl(&["patch", "pod", pod, "--subresource=status", "--type=merge", "--patch", status]);
    }

    /// Creates a service account that is bound to a Role with these rules.
    pub fn grant(&self, account: &str, rules: Value) {
        let (group, metadata) = ("rbac.authorization.k8s.io", json!({"name": account}));
        let version = format!("{group}/v1");
        let items = json!([
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
            {"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": rules},
            {
                "apiVersion": version, "kind": "RoleBinding", "metadata": metadata,
                "roleRef": {"apiGroup": group, "kind": "Role", "name": account},
                "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": "default"}],
            },
        ]);
        self.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    }

    /// A folder like the one in a pod of this service account, with a new token each time.
    pub fn mount(&self, account: &str) -> PathBuf {
        let folder = self.folder.path().join(format!("mount-{account}"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::copy(self.folder.path().join("ca.crt"), folder.join("ca.crt")).unwrap();
        std::fs::write(folder.join("namespace"), "default").unwrap();
        std::fs::write(folder.join("token"), self.kubectl(&["create", "token", account])).unwrap();
        folder
    }

    /// A kubeconfig whose context `test` signs in as this service account.
    pub fn kubeconfig(&self, account: &str) -> PathBuf {
        self.write_kubeconfig(account, self.kubectl(&["create", "token", account]).trim())
    }

    /// The same for the admin.
    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.folder.path().join("admin.conf")
    }

    fn write_kubeconfig(&self, user: &str, token: &str) -> PathBuf {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.url(), "certificate-authority": "ca.crt"}}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user, "namespace": "default"}}],
        });
        self.write(&format!("{user}.conf"), &config.to_string())
    }

    fn make_keys(&self) {
        let certificate = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        run(&mut self.command(&format!("{certificate} -keyout ca.key -out ca.crt -subj /CN=test-ca")));
        run(&mut self.command(&format!(
            "{certificate} -keyout tls.key -out tls.crt -subj /CN=kubernetes -CA ca.crt -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        )));
        run(&mut self.command("openssl genrsa -out sa.key 2048"));
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    fn serve(&mut self, line: &str) {
        self.servers.push(Daemon::spawn(&mut self.command(line)));
    }

    fn wait_for(&self, what: &str, arguments: &[&str]) {
        wait_until(what, 240, || self.kubectl_command(arguments).output().unwrap().status.success());
    }

    fn kubectl_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command("kubectl --kubeconfig admin.conf --cache-dir cache");
        command.args(arguments);
        command
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(tool(&format!("conda/bin/{}", words.next().unwrap())));
        command.args(words).current_dir(&self.folder);
        command
    }
}
