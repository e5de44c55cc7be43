//! A headless browser that reaches only loopback. It is Chromium, which blocks third-party cookies, or else Firefox.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use graphpg_events_pg::throwaway::free_port;
use hyper_util::client::legacy::connect::HttpConnector;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::{Finished, Value, block_on, eventually, found, get, http, json, project_path, tool};

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--ignore-certificate-errors",
    "--window-size=1280,900",
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// Lists what must be scrolled sideways, and the badges that are broken over several lines.
const TOO_WIDE: &str = "return [...document.querySelectorAll('html, .card, .badge')]
    .filter((part) => part.scrollWidth > part.clientWidth + 1 || (part.matches('.badge') && part.clientHeight > 30))
    .map((part) => part.outerHTML.slice(0, 80))";

pub(crate) struct Browser {
    pub client: Client,
    driver_url: String,
    driver: Child,
    is_firefox: bool,
    _directory: TempDir,
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let text = block_on(self.client.execute("return document.body.innerText", vec![]));
            eprintln!("--- the page said: {text:?}");
        }
        killpg(Pid::from_raw(self.driver.id().cast_signed()), Signal::SIGKILL).ok();
        self.driver.wait().ok();
    }
}

impl Browser {
    pub(crate) fn open(url: &str) -> Self {
        let mut flags = FLAGS.to_vec();
        flags.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let options = json!({"binary": tool("chromium"), "args": flags, "prefs": {"profile.cookie_controls_mode": 1}});
        Self::start(
            Command::new(tool("chromedriver")).arg("--silent"),
            ("goog:chromeOptions", options),
            url,
        )
    }

    pub(crate) fn open_in_firefox(url: &str) -> Self {
        let prefs = json!({
            "network.dns.disabled": true,
            "network.proxy.type": 0,
            "network.trr.mode": 5,
            "dom.events.testing.asyncClipboard": true,
        });
        let options =
            json!({"args": ["--headless", "--width=1280", "--height=900"], "prefs": prefs});
        let program = Finished::run(&mut Command::new(project_path("scripts/geckodriver"))).ok();
        Self::start(
            Command::new(program.trim()).args(["--log", "fatal"]),
            ("moz:firefoxOptions", options),
            url,
        )
    }

    fn start(driver: &mut Command, (name, options): (&str, Value), url: &str) -> Self {
        let (directory, port) = (tempfile::tempdir().unwrap(), free_port().unwrap());
        driver
            .arg(format!("--port={port}"))
            .env("TZ", "UTC")
            .envs(["TMPDIR", "HOME"].map(|name| (name, directory.path())));
        let driver = driver.stdout(Stdio::null()).process_group(0).spawn().unwrap();
        let driver_url = format!("http://127.0.0.1:{port}");
        eventually("the browser's driver", || get(&format!("{driver_url}/status")).0 == 200);

        let mut builder = ClientBuilder::new(HttpConnector::new());
        let capabilities =
            [(name.into(), options), ("timeouts".into(), json!({"script": 180_000}))];
        builder.capabilities(capabilities.into_iter().collect());
        let client = block_on(builder.connect(&driver_url)).unwrap();
        let browser = Self {
            client,
            driver_url,
            driver,
            is_firefox: name.starts_with("moz"),
            _directory: directory,
        };
        browser.go(url);
        browser
    }

    pub(crate) fn go(&self, url: &str) {
        block_on(self.client.goto(url)).unwrap();
    }

    pub(crate) fn reload(&self) {
        block_on(self.client.refresh()).unwrap();
    }

    pub(crate) fn url(&self) -> String {
        self.run("return location.href").as_str().unwrap().into()
    }

    pub(crate) fn run(&self, script: &str) -> Value {
        block_on(self.client.execute(script, vec![])).unwrap()
    }

    /// Sends a command of Chromium's DevTools protocol.
    pub(crate) fn devtools(&self, command: &str, params: Value) -> Value {
        let session = block_on(self.client.session_id()).unwrap().unwrap();
        let request =
            http().post(format!("{}/session/{session}/goog/cdp/execute", self.driver_url));
        let response =
            request.body(json!({"cmd": command, "params": params}).to_string()).send().unwrap();
        serde_json::from_str::<Value>(&response.error_for_status().unwrap().text().unwrap())
            .unwrap()["value"]
            .take()
    }

    /// Presses a button that copies, and returns what is then on the clipboard.
    #[track_caller]
    pub(crate) fn copy(&self, button: &str) -> Value {
        if !self.is_firefox {
            let permissions =
                json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]});
            self.devtools("Browser.grantPermissions", permissions);
        }
        block_on(self.find(&format!("//button[. = '{button}']")).click()).unwrap();
        found("the copy", || {
            Some(self.run("return navigator.clipboard.readText()")).filter(|text| text != "")
        })
    }

    #[track_caller]
    pub(crate) fn find(&self, xpath: &str) -> Element {
        found(xpath, || block_on(self.client.find(Locator::XPath(xpath))).ok())
    }

    #[track_caller]
    pub(crate) fn text(&self, xpath: &str) -> String {
        found(xpath, || block_on(self.find(xpath).text()).ok())
    }

    /// Follows a link or presses a button, and waits for the next page.
    #[track_caller]
    pub(crate) fn click(&self, text: &str) {
        self.click_at(&format!("(//a | //button)[normalize-space() = '{text}']"));
    }

    #[track_caller]
    pub(crate) fn click_at(&self, xpath: &str) {
        self.run("window.isOld = true");
        // A page that refreshes itself can replace the element between finding and clicking it.
        eventually(xpath, || block_on(self.find(xpath).click()).is_ok());
        let is_new = "return !window.isOld && document.readyState == 'complete'";
        eventually("the next page", || {
            block_on(self.client.execute(is_new, vec![])).is_ok_and(|is_new| is_new == true)
        });
    }

    /// Replaces the text of the input that has this label.
    #[track_caller]
    pub(crate) fn fill(&self, label: &str, text: &str) {
        let input = self.find(&format!("//*[@id = //label[. = '{label}']/@for]"));
        if block_on(input.tag_name()).unwrap() == "select" {
            return block_on(input.select_by_label(text)).unwrap();
        }
        block_on(input.clear()).unwrap();
        block_on(input.send_keys(text)).unwrap();
    }

    #[track_caller]
    pub(crate) fn shows(&self, text: &str) {
        self.find(&format!("//main[contains(., '{text}')]"));
    }

    /// Checks the page with axe-core in both themes, and that it fits each width. With `SCREENSHOTS` set to a
    /// directory, it also saves a picture of each.
    #[track_caller]
    pub(crate) fn audit(&self, name: &str) {
        // Only Chromium can be told its theme and so small a width.
        if self.is_firefox {
            return assert_eq!(self.run(TOO_WIDE), json!([]), "{name} in Firefox");
        }
        let target = std::env::var("CARGO_TARGET_DIR").unwrap_or("target".into());
        let axe = std::fs::read_to_string(
            project_path(&target).join("node/node_modules/axe-core/axe.min.js"),
        );
        self.run(&axe.expect("axe-core is not installed: run `make test`"));
        for (theme, audited_width) in [("dark", 320), ("light", 1280)] {
            self.devtools(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": theme}]}),
            );
            for width in [320, 768, 844, 1280] {
                let screen =
                    json!({"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": false});
                self.devtools("Emulation.setDeviceMetricsOverride", screen);
                let mut faults = self.run(TOO_WIDE);
                if width == audited_width && faults == json!([]) {
                    faults = self.run(
                        "return axe.run({resultTypes: ['violations']}).then(({violations}) => violations
                            .filter(({impact}) => impact == 'serious' || impact == 'critical').map(({id, nodes}) => [id, nodes[0].html]))",
                    );
                }
                if let Ok(directory) = std::env::var("SCREENSHOTS") {
                    self.save_picture(&format!("{directory}/{name}-{width}-{theme}.png"));
                }
                assert_eq!(faults, json!([]), "{name} at {width} px, {theme}");
            }
        }
    }

    fn save_picture(&self, file: &str) {
        let clip = self.run("return {x: 0, y: 0, width: innerWidth, height: document.documentElement.scrollHeight, scale: 1}");
        let picture = self.devtools(
            "Page.captureScreenshot",
            json!({"captureBeyondViewport": true, "clip": clip}),
        );
        let bytes = base64::Engine::decode(
            &base64::prelude::BASE64_STANDARD,
            picture["data"].as_str().unwrap(),
        );
        std::fs::write(file, bytes.unwrap()).unwrap();
    }
}
