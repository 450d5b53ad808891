"""The conventions of common experiment programs and data collections."""

from deciban import Program

PROGRAMS = [
    Program(
        name="PsychoPy",
        columns={
            "response": ("*.keys",),
            "correct": ("*.corr",),
            "rt": ("*.rt",),
            "stimulus": ("corr_ans", "correct_ans", "correct_answer", "correct_key"),
        },
        trial_counters=("*.thisN", "*.thisTrialN", "*.thisRepN"),
        press_lists=("*.keys", "*.rt"),
    ),
    Program(
        name="E-Prime",
        # A name that occurs at several levels is followed by its level: Dots.RT[Trial].
        columns={
            "response": ("*.RESP", "*.RESP[*]"),
            "correct": ("*.ACC", "*.ACC[*]"),
            "rt": ("*.RT", "*.RT[*]"),
            "stimulus": ("*.CRESP", "*.CRESP[*]"),
        },
        event_columns=("Procedure", "Procedure[*]"),
        other_events=("fixation", "instruction", "instructions"),
    ),
    Program(
        name="jsPsych",
        signature=("trial_index", "internal_node_id", "time_elapsed"),
        columns={
            "response": ("key_press", "button_pressed"),
            "stimulus": ("correct_response", "correct_choice"),
        },
        trial_counters=("trial_index",),
        event_columns=("trial_type",),
        # Each plugin is a different type of screen, so the trials are of one.
        trial_events=("*",),
        other_events=(
            *("instructions", "fullscreen", "preload", "call-function", "browser-check"),
            *("external-html", "fixation"),
        ),
    ),
    Program(
        name="jsPsych trial data",
        signature=("trial_index", "internal_node_id", "time_elapsed"),
        # Names that authors commonly give in a trial's `data` parameter.
        event_columns=("task", "test_part", "trial_part", "trial_id"),
        other_events=("instruction", "instructions", "fixation", "feedback", "welcome", "debrief"),
    ),
    Program(
        name="Gorilla",
        columns={"subject": ("Participant Private ID", "Participant.Private.ID")},
        event_columns=("Zone Type",),
        trial_events=("response_*",),
        timeouts={"Timed Out": ("1", "true")},
    ),
    Program(
        name="Gorilla Task Builder 2",
        signature=("Participant Private ID",),
        event_columns=("Response Type",),
        trial_events=("response", "timedOut"),
        timeouts={"Response Type": ("timedOut",)},
    ),
    Program(
        name="OpenSesame",
        signature=("subject_nr",),
        columns={"subject": ("subject_nr",), "stimulus": ("correct_response",)},
        trial_counters=("count_*_sequence",),
        timeouts={"response": ("",)},
    ),
    Program(
        name="lab.js",
        signature=("sender",),
        columns={"stimulus": ("correctResponse",)},
        event_columns=("sender",),
        other_events=("fixation", "instruction", "instructions", "welcome"),
    ),
    Program(
        name="lab.js timing",
        signature=("ended_on",),
        columns={"rt": ("duration",)},
        timeouts={"ended_on": ("timeout",)},
    ),
    Program(
        name="Inquisit",
        signature=("trialcode", "blockcode"),
        columns={"rt": ("latency",)},
        trial_counters=("trialnum",),
        event_columns=("trialcode",),
        other_events=("*instruction*", "fixation", "feedback"),
        # The response is a scan code.
        timeouts={"response": ("0",)},
    ),
    Program(
        name="PsyToolkit",
        columns={"correct": ("status",)},
        codes={"status": {"1": "1", "2": "0", "3": ""}},
    ),
    Program(
        name="BIDS",
        event_columns=("trial_type",),
        other_events=("fixation", "instruction", "instructions"),
    ),
    Program(name="HDDM", columns={"subject": ("subj_idx",)}),
    Program(name="Confidence Database", columns={"rt": ("RT_dec", "RT_decConf")}),
]
