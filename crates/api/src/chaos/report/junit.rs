//! A report, for CI.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{ExperimentVerdict, Report, State};

enum CaseStatus {
    Passed,
    Skipped,
    Not(NonSuccessKind),
}

impl Report {
    /// JUnit's XML, with a case for each reading of the steady state, each step, and the verdict.
    pub fn junit(&self) -> String {
        Self::junit_of(std::slice::from_ref(self))
    }

    /// The same with a suite for each of `reports`.
    pub fn junit_of(reports: &[Self]) -> String {
        let mut whole = quick_junit::Report::new("thymus chaos");
        whole.add_test_suites(reports.iter().map(Self::suite));
        whole.to_string().unwrap_or_default()
    }

    fn suite(&self) -> TestSuite {
        const FAILED: CaseStatus = CaseStatus::Not(NonSuccessKind::Failure);
        let mut suite = TestSuite::new(self.name.as_str());
        for probe in &self.hypothesis {
            for (when, reading) in [("before", &probe.before), ("after", &probe.after)] {
                let mark = reading.as_ref().map_or(CaseStatus::Skipped, |reading| {
                    if reading.holds {
                        CaseStatus::Passed
                    } else {
                        FAILED
                    }
                });
                let name = format!("{when}: {}", probe.probe);
                let seen = reading.as_ref().map(|reading| &reading.seen);
                suite.add_test_case(self.case(name, mark, seen, None));
            }
        }
        for (number, step) in (1..).zip(&self.steps) {
            let mark = match step.state {
                State::Passed => CaseStatus::Passed,
                State::Failed => FAILED,
                _ => CaseStatus::Skipped,
            };
            let name = format!("step {number}: {}", step.step);
            suite.add_test_case(self.case(name, mark, step.outcome.as_ref(), step.seconds));
        }
        let mark = match self.verdict {
            ExperimentVerdict::Passed => CaseStatus::Passed,
            ExperimentVerdict::Failed => FAILED,
            ExperimentVerdict::Aborted | ExperimentVerdict::Stopped => {
                CaseStatus::Not(NonSuccessKind::Error)
            }
            ExperimentVerdict::Running | ExperimentVerdict::DryRun => CaseStatus::Skipped,
        };
        let mut verdict = self.case("verdict".to_owned(), mark, self.reason.as_ref(), None);
        if let Some(delivery) = self.delivery.as_ref().filter(|it| !it.findings.is_empty()) {
            let lines = Vec::from_iter(delivery.findings.iter().map(ToString::to_string));
            verdict.set_system_out(lines.join("\n"));
        }
        suite.add_test_case(verdict);
        let recovery = self
            .recovery_seconds
            .map_or_else(String::new, |seconds| seconds.to_string());
        for (name, value) in [
            ("id", self.id.clone()),
            ("seed", self.seed.to_string()),
            ("recovery_seconds", recovery),
            ("blast_radius", self.blast_radius.to_string()),
        ] {
            suite.add_property((name, value.as_str()));
        }
        suite.set_time(
            Duration::try_from(self.updated_at.duration_since(self.started_at)).unwrap_or_default(),
        );
        suite
    }

    fn case(
        &self,
        name: String,
        mark: CaseStatus,
        said: Option<&String>,
        seconds: Option<f64>,
    ) -> TestCase {
        let mut status = match mark {
            CaseStatus::Passed => TestCaseStatus::success(),
            CaseStatus::Skipped => TestCaseStatus::skipped(),
            CaseStatus::Not(kind) => TestCaseStatus::non_success(kind),
        };
        let said = said.map_or("", String::as_str);
        status.set_message(said);
        let mut case = TestCase::new(name, status);
        case.set_classname(self.name.as_str()).set_system_out(said);
        case.time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        case
    }
}
