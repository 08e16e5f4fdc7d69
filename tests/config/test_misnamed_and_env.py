"""Files as people name and type them either work, or are reported by name."""

import os

import pytest

from nouride.core.errors import ConfigError
from nouride.core.secrets import MASK
from tests.support.program import until

KEY = "sk-0123456789"
BOX = '[providers.box]\nbase_url = "http://127.0.0.1:9"\napi_key = "${BOX_KEY}"\n'


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("personas/nox/Agent.toml", "agent.toml"),
        ("personas/nox/agent.toml.txt", "agent.toml"),
        ("personas/nox/agent.toml.toml", "agent.toml"),
        ("personas/nox/agents.toml", "agent.toml"),
        ("personas/nox/agent.yaml", "agent.toml"),
        ("personas/new/soul.md", "SOUL.md"),
        ("personas/nox/SOUL.md.txt", "SOUL.md"),
        ("personas/nox/user.txt", "USER.md"),
        ("personas/new/Identity.md", "IDENTITY.md"),
        ("Config.toml", "config.toml"),
        ("config.toml.txt", "config.toml"),
        (".env.txt", ".env"),
        ("people/ana.toml.txt", "ana.toml"),
        ("people/ana.TOML", "ana.toml"),
    ],
)
def test_a_misnamed_file_is_reported_and_the_home_still_loads(load, name, right):
    [warning] = load({name: "not = valid = anything"}).warnings
    assert f"{name} is ignored" in warning
    assert warning.endswith(f" {right}.")


def test_backups_and_other_files_are_no_mistake(load):
    names = ("agent.toml.bak", "SOUL.md~", ".SOUL.md.swp", "AGENTS.md", "agent.md", "notes.md")
    files = {f"personas/nox/{name}": "" for name in names}
    assert load(files | {".env.example": "", "env/pyvenv.cfg": ""}).warnings == []


@pytest.mark.parametrize("name", ["archive", "config.txt", "personas/nox/soul.txt"])
def test_a_link_that_cannot_be_followed_does_not_stop_the_home(load, name):
    root = load({}).home.root
    (root / name).symlink_to("x" * 300)  # Unlike a locked folder, this fails for root too.
    assert load({}).warnings == []


@pytest.mark.parametrize("written", ["Nox", "NOX", "@nox", "builder"])
def test_the_default_agent_is_found_as_a_tag_would_find_it(load, written):
    config = f'[daemon]\ndefault_agent = "{written}"'
    snapshot = load({"config.toml": config, "personas/nox/agent.toml": 'aliases = ["Builder"]'})
    assert (snapshot.default_agent, snapshot.warnings) == ("nox", [])


def test_an_unknown_default_agent_and_a_miscased_owner_are_reported(load):
    snapshot = load({"config.toml": '[daemon]\ndefault_agent = "nxo"', "people/Owner.toml": ""})
    agent, owner = snapshot.warnings
    assert snapshot.default_agent == "nouva"
    assert 'no agent "nxo", so nouva is the default. Did you mean "nox"?' in agent
    assert "Owner.toml" in owner


@pytest.mark.parametrize(
    "env",
    [
        f"MAIN={KEY}\nBOX_KEY=${{MAIN}}",
        f'BOX_KEY="${{MAIN}}"\nMAIN={KEY}',
        f"MAIN={KEY}\nBOX_KEY=$MAIN",
        "BOX_KEY=${EXPORTED}",
        "EXPORTED=loses\nexport BOX_KEY = ${EXPORTED} # a comment",
        "A=sk-\nB=${A}01234\nBOX_KEY=${B}56789",
        f"BOX_KEY=${{UNSET:-{KEY}}}",
        f"BOX_KEY=\u201c{KEY}\u201d",
        f"BOX_KEY=\u2018{KEY}\u2019 # a comment",
        f"BOX_KEY=\u201e{KEY}\u201c",
        f'BOX_KEY=\u201c{KEY}"',
        "BOX_KEY=\u201c${EXPORTED}\u201d",
        f"BOX_KEY=\u00a0{KEY}\u00a0",
    ],
)
def test_env_values_are_read_as_they_were_meant(load, env):
    os.environ["EXPORTED"] = KEY
    snapshot = load({".env": env, "config.toml": BOX})
    assert (snapshot.providers["box"].api_key, snapshot.warnings) == (KEY, [])
    assert snapshot.secrets.mask(KEY) == MASK


@pytest.mark.parametrize("value", ["'a${MAIN}b'", "pa$$word", "$ecret", "it\u2019s", "#hash"])
def test_a_dollar_or_quote_inside_a_password_stays(load, value):
    snapshot = load({".env": f"MAIN=x\nBOX_KEY={value}", "config.toml": BOX})
    assert snapshot.providers["box"].api_key == value.strip("'")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("${MAIN_KEY}", "refers to MAIN_KEY, which has no value"),
        ("${BOX_KEY}", "refers to BOX_KEY"),
        ("${A}\nA=${BOX_KEY}", "refers to A"),
        (f"\u201c{KEY}", "curly quote"),
        ("${A}" * 1000 + "\nA=" + "x" * 1000, "grows past"),
    ],
    ids=lambda value: value[:20],
)
def test_a_value_that_cannot_be_read_warns_and_is_never_sent(load, value, cause):
    assert any(cause in text for text in load({".env": f"BOX_KEY={value}"}).warnings)
    with pytest.raises(ConfigError, match=f"api_key: BOX_KEY in .*{cause}") as caught:
        load({"config.toml": BOX})
    assert KEY not in str(caught.value)


def test_a_well_known_key_that_cannot_be_read_is_named(load):
    with pytest.raises(ConfigError, match="refers to MAIN"):
        load({".env": "OPENAI_API_KEY=${MAIN}", "config.toml": '[llm]\nmodel = "openai/x"'})


def test_a_comment_is_not_a_key_and_a_proxy_in_env_is_reported(load):
    snapshot = load({".env": "OPENAI_API_KEY= # paste it here\nHTTPS_PROXY=http://127.0.0.1:9"})
    assert "openai" not in snapshot.providers
    assert "HTTPS_PROXY has no effect" in snapshot.warnings[0]


async def test_the_owner_meets_a_warning_wherever_they_look(nouride):
    nouride.persona("nox")
    (nouride.home / "personas/nox/Agent.toml").write_text("tools = []")
    warning = "Agent.toml is ignored"
    daemon = await nouride.start()
    assert warning in daemon.log
    await until(lambda: nouride.query("SELECT 1 FROM notices WHERE text LIKE ?", f"%{warning}%"))
    chat = await nouride.chat("/status")
    assert warning in chat.err
    assert warning in chat.out
    assert warning in (await nouride.run("doctor", "--offline")).out
    assert f"{warning} because" in (await nouride.run("status")).out.partition("Notices")[0]
