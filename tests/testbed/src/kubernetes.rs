//! A real Kubernetes API server on etcd, with RBAC. It has no nodes; see [`crate::Node`].

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::wait::START_LIMIT;
use crate::watchdog::Scratch;
use crate::{Certificates, Process, conda, free_port, http, programs};

const ADMIN: &str = "admin";

/// The API server.
#[derive(Debug)]
pub struct Kubernetes {
    controllers: Option<Process>,
    server: Process,
    _etcd: Process,
    certs: Certificates,
    url: String,
    /// Each user's token is their name after this.
    secret: String,
    folder: Scratch,
}

impl Kubernetes {
    /// The user in [`Self::kubeconfig`], who may do nothing until a role is bound to them.
    pub const USER: &'static str = "tenant";

    /// Installs the API server and etcd if need be, and returns the two programs.
    pub fn install() -> Result<[PathBuf; 2]> {
        Ok([
            conda::program("kube-apiserver", "kubernetes-server=1.34", "kubernetes.io")?,
            conda::program("etcd", "etcd=3.4", "etcd.io")?,
        ])
    }

    /// Starts both, and waits until the server is ready. It has no controllers.
    pub fn start() -> Result<Self> {
        // That plugin would refuse pods until a controller had made their account.
        Self::launch(&["--disable-admission-plugins=ServiceAccount"])
    }

    /// Like `start`, with the controllers of Deployments, Jobs, disruption budgets and
    /// ServiceAccounts.
    pub fn start_with_controllers() -> Result<Self> {
        const PROGRAM: &str = "kube-controller-manager";
        let ([server, _], mut this) = (Self::install()?, Self::launch(&[])?);
        let mut manager =
            Command::new(programs::find(PROGRAM).unwrap_or(server.with_file_name(PROGRAM)));
        manager.arg("--kubeconfig").arg(this.admin_kubeconfig()?).args([
            "--secure-port=0",
            "--leader-elect=false",
            "--controllers=deployment,replicaset,job,disruption,serviceaccount,garbagecollector",
        ]);
        let mut manager = Process::spawn(PROGRAM, &mut manager)?;
        manager.wait_for("make an account", START_LIMIT, |_| {
            this.call(
                "GET",
                "/api/v1/namespaces/default/serviceaccounts/default",
                None,
            )
            .ok()
        })?;
        this.controllers = Some(manager);
        Ok(this)
    }

    fn launch(flags: &[&str]) -> Result<Self> {
        let ([server, etcd], folder, certs) =
            (Self::install()?, Scratch::new()?, Certificates::generate()?);
        let [client_port, peer_port, port] = [free_port()?, free_port()?, free_port()?];
        let [clients, peers] =
            [client_port, peer_port].map(|port| format!("http://127.0.0.1:{port}"));
        let mut etcd = Command::new(etcd);
        etcd.arg("--data-dir")
            .arg(folder.path().join("etcd"))
            .args([
                format!("--listen-client-urls={clients}"),
                format!("--advertise-client-urls={clients}"),
                format!("--listen-peer-urls={peers}"),
                format!("--initial-advertise-peer-urls={peers}"),
                format!("--initial-cluster=default={peers}"),
            ]);
        let mut etcd = Process::spawn("etcd", &mut etcd)?;
        etcd.wait_for_port(client_port)?;

        let secret: String = crate::fresh_private_key()?
            .chars()
            .rev()
            .filter(char::is_ascii_alphanumeric)
            .take(48)
            .collect();
        let tokens = folder.path().join("tokens.csv");
        let user = Self::USER;
        let url = format!("https://127.0.0.1:{port}");
        fs::write(
            &tokens,
            format!("{secret}{ADMIN},{ADMIN},1,system:masters\n{secret}{user},{user},2\n"),
        )?;
        let mut server = Command::new(server);
        server
            .args([
                format!("--etcd-servers={clients}"),
                format!("--secure-port={port}"),
                format!("--service-account-issuer={url}"),
            ])
            .args([
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--authorization-mode=RBAC",
                "--anonymous-auth=false",
                "--service-cluster-ip-range=10.0.0.0/24",
            ])
            .args(flags);
        for (flag, path) in [
            ("--tls-cert-file", certs.certificate()),
            ("--tls-private-key-file", certs.key()),
            ("--service-account-key-file", certs.certificate()),
            ("--service-account-signing-key-file", certs.key()),
            ("--token-auth-file", &tokens),
        ] {
            server.arg(flag).arg(path);
        }
        let mut this = Self {
            controllers: None,
            server: Process::spawn("kube-apiserver", &mut server)?,
            _etcd: etcd,
            certs,
            url,
            secret,
            folder,
        };
        let mut ask = this.request("GET", "/readyz")?;
        this.server.wait_for("become ready", START_LIMIT, |_| {
            ask.output().ok().filter(|answer| answer.status.success())
        })?;
        Ok(this)
    }

    /// Writes a kubeconfig for [`Self::USER`].
    pub fn kubeconfig(&self) -> Result<PathBuf> {
        self.write_kubeconfig(&format!("{}{}", self.secret, Self::USER))
    }

    /// Writes one for its administrator.
    pub fn admin_kubeconfig(&self) -> Result<PathBuf> {
        self.write_kubeconfig(&format!("{}{ADMIN}", self.secret))
    }

    /// Writes one with a ServiceAccount's token, and so with its rights alone.
    pub fn kubeconfig_of_account(&self, namespace: &str, account: &str) -> Result<PathBuf> {
        self.write_kubeconfig(&self.token_of_account(namespace, account, &[])?)
    }

    /// A ServiceAccount's token for `audiences`, or else for the API server.
    pub fn token_of_account(
        &self,
        namespace: &str,
        account: &str,
        audiences: &[&str],
    ) -> Result<String> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let issued = self.call(
            "POST",
            &path,
            Some(&json!({"spec": {"audiences": audiences}})),
        )?;
        let token = issued["status"]["token"].as_str();
        Ok(token.context("no token was issued")?.to_owned())
    }

    /// Gives `folder` the files that a pod of the account has, and returns the variables that name the API server.
    pub(crate) fn introduce(
        &self,
        namespace: &str,
        account: &str,
        folder: &Path,
    ) -> Result<[(String, String); 2]> {
        fs::create_dir_all(folder)?;
        fs::write(
            folder.join("token"),
            self.token_of_account(namespace, account, &[])?,
        )?;
        fs::write(folder.join("namespace"), namespace)?;
        fs::copy(self.certs.ca(), folder.join("ca.crt"))?;
        let port = self.url.rsplit(':').next().unwrap_or_default();
        let variable =
            |(name, value): (&str, &str)| (format!("KUBERNETES_SERVICE_{name}"), value.to_owned());
        Ok([("HOST", "127.0.0.1"), ("PORT", port)].map(variable))
    }

    fn write_kubeconfig(&self, token: &str) -> Result<PathBuf> {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{
                "name": "test",
                "cluster": {"server": self.url, "certificate-authority": self.certs.ca()},
            }],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        let (_, path) = tempfile::NamedTempFile::new_in(self.folder.path())?.keep()?;
        Ok(fs::write(&path, config.to_string()).map(|()| path)?)
    }

    /// Calls the API as its administrator. A `PATCH` is a merge patch.
    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value> {
        let (mut curl, kind) = (
            self.request(method, path)?,
            if method == "PATCH" {
                "merge-patch+json"
            } else {
                "json"
            },
        );
        if let Some(body) = body {
            curl.args([
                "--header",
                &format!("Content-Type: application/{kind}"),
                "--data",
                &body.to_string(),
            ]);
        }
        let answer = curl.output()?;
        ensure!(
            answer.status.success(),
            "{method} {path}: {}",
            String::from_utf8_lossy(&answer.stderr)
        );
        Ok(serde_json::from_slice(&answer.stdout)?)
    }

    fn request(&self, method: &str, path: &str) -> Result<Command> {
        let mut curl = http::curl()?;
        curl.args([
            "--noproxy",
            "*",
            "--max-time",
            "30",
            "--request",
            method,
            "--cacert",
        ])
        .arg(self.certs.ca());
        curl.args([
            "--header",
            &format!("Authorization: Bearer {}{ADMIN}", self.secret),
            "--url",
            &format!("{}{path}", self.url),
        ]);
        Ok(curl)
    }
}
