"""Which codes are proposed, and for when. All persons and articles are invented."""

import pytest

from novelstream.applications.actors import Dictionary, Recommender
from novelstream.applications.actors.dictionary import Record
from tests.actors.invented import daily, recognise


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Kenyan Prime Minister Mira Okellan met Peruvian and Peruvian police.", "KENGOV"),
        ("Kenya's defence minister Mira Okellan spoke.", "KENGOVMIL"),
        ("The Minister of Health of Peru, Mira Okellan, spoke.", "PERGOVHLH"),
        ("Mira Okellan, the former president of Peru, spoke.", "PERELI"),
        ("A former aide to Kenyan President Mira Okellan spoke.", "KENGOV"),
        ("Secretary of State Mira Okellan spoke in Kenya.", "KENGOV"),
        ("Chadian President Mira Okellan spoke to US police.", "TCDGOV"),
        ("He met then-U.S.-president Mira Okellan.", "USAELI"),
        ("Mira Okellan was appointed as Prime Minister of Kenya.", "KENGOV"),
        ("Sen. Mira Okellan told us that Peru will vote.", "PERGOVLEG"),
        ("US Ambassador to Peru Mira Okellan spoke in Peru.", "USAGOV"),
        ("UN Secretary-General Mira Okellan flew to Peru.", "IGOUNO"),
        ("Former UN Secretary-General Mira Okellan flew to Peru.", "ELI"),
        ("Peruvian rebel leader Mira Okellan spoke.", "PERREB"),
        ("Kenyan police spokesman Mira Okellan spoke.", "KENCOP"),
        ("Kenya's Shadow Defence Minister Mira Okellan spoke.", "KENOPP"),
        ("Kenya's defence chief Mira Okellan spoke.", "KENGOV"),
        ("The Peruvian presidential spokesman Mira Okellan spoke.", "PERGOV"),
        ("In Peru, security director Mira Okellan spoke.", ""),
        ("Kenyan Labor leader Mira Okellan spoke.", "KENPTY"),
        ("Kenyan aid worker Mira Okellan spoke.", "NGOKEN"),
        ("Harbour Radio chief Mira Okellan spoke of Peru.", "---MED"),
        ("Peruvian nuclear negotiator Mira Okellan met US and US police.", "PERGOV"),
        ("Peru's minister for foreign affairs, Mira Okellan, spoke.", "PERGOV"),
        ("Mira Okellan, 52, formerly the mayor of a town in Peru, spoke.", "PERELI"),
        ("Mira Okellan (Peru's trade minister) spoke.", "PERGOV"),
        ("Mira Okellan, who served as Peru's premier, spoke.", "PERELI"),
        ("Former US presidential candidate Senator Mira Okellan spoke.", "USAGOVLEG"),
        ("Former US presidential candidate Mira Okellan spoke.", "USAPTY"),
        ("In Kenya, member of parliament (MP) Mira Okellan spoke.", "KENGOVLEG"),
        ("In Kenya, UN Ambassador Mira Okellan spoke.", "KENGOV"),
        ("WHO director-general Mira Okellan spoke in the US.", "IGOUNOHLHWHO"),
        ("Mira Okellan, head of the World Health Organisation, left the US.", "IGOUNOHLHWHO"),
        ("Harbour Relief Fund (HAREF) chief Mira Okellan spoke.", "NGOHRI"),
        ("The Harbour Relief Fund grew, said HRF chief Mira Okellan.", "NGOHRI"),
        ("The president of the Harbour Relief Fund, Mira Okellan, spoke.", "NGOHRI"),
        ("US and US police met Senator Mira Okellan of Georgia.", "USAGOVLEG"),
        ("US and US police met Georgia's President Mira Okellan and a Georgian.", "GEOGOV"),
        ("Mira Okellan from Kenya ran in Peru.", "KEN"),
        ("Mira Okellan, 31, a runner from Kenya, won in Peru.", "KEN"),
        ("The Kenyan marathon runner Mira Okellan won in Peru.", "KEN"),
        ("Mira Okellan is a Kenyan poet.", "KEN"),
        ("Mira Okellan (Kenya) won in Peru.", "KEN"),
        ("Speaking to the Prime Minister, Mira Okellan praised Peru.", ""),
        ("Mira Okellan, President Quillon and others met in Kenya.", ""),
        ("Police in Peru met Chess Club president Mira Okellan.", ""),
        ("In the US, senior vice president Mira Okellan spoke.", ""),
        ("They deported Mira Okellan from Kenya.", ""),
        ("Kenya sent Mira Okellan, and Peru will honor Mira Okellan.", ""),
        ("In the 1990s Mira Okellan served as Peru's trade minister.", ""),
        ("UN critic Mira Okellan spoke.", ""),
    ],
)
def test_the_words_beside_a_name_give_its_code(recommend, text, code):
    (candidate,) = recommend(daily(text)).candidates
    assert candidate.roles == code.split()
    assert [(said.code, said.sentence) for said in candidate.evidence] == [(code, text)]
    assert bool(candidate.terms) == bool(code)


@pytest.mark.parametrize(
    ("text", "code", "shown"),
    [
        ("Floods hit Peru. So President Mira Okellan spoke.", "PERGOV", "Floods hit Peru."),
        ("Peru met Kenya and the US. So President Mira Okellan spoke.", "---GOV", None),
        ("Floods hit Peru. Then Mira Okellan spoke.", None, None),
        (
            "Peru met Mira Okellan of Kenya. So President Okellan spoke.",
            "KENGOV",
            "Peru met Mira Okellan of Kenya. \u2026 So President Okellan spoke.",
        ),
    ],
)
def test_only_an_official_takes_the_country_of_the_story(recommend, text, code, shown):
    table = recommend(daily(text)).to_polars()
    assert table.select("roles", "country_evidence").rows() == [(code, shown)]
    assert "Mira Okellan" in table["evidence"][0]


def test_a_record_without_a_code_does_not_hide_the_country_in_it(dictionary):
    records = [*dictionary.records, Record("KENYAN_PRESIDENT_", 1, 1)]
    recommender = Recommender(Dictionary(records, dictionary.agents), recognise)
    recommender.process(daily("In Peru, Kenyan President Mira Okellan spoke."))
    assert recommender.recommend().candidates[0].roles == ["KENGOV"]


def test_people_with_a_political_role_rank_first(recommend):
    news = daily(
        *["Kenyan runner Omar Vantry won."] * 3,
        *["Harbour Radio chief Lena Brightwater spoke."] * 2,
        "Senator Mira Okellan spoke.",
    )
    ranking = [(one.name, one.political) for one in recommend(news).candidates]
    assert ranking == [("Mira Okellan", True), ("Omar Vantry", False), ("Lena Brightwater", False)]
    assert [one.name for one in recommend(news, top=1).candidates] == ["Mira Okellan"]


def test_a_career_is_cut_into_periods_and_a_stray_title_is_ignored(recommend):
    titles = ["opposition leader"] * 3 + ["President"] * 3 + ["Judge"] + ["President"] * 3
    (candidate,) = recommend(daily(*(f"Kenyan {t} Mira Okellan spoke." for t in titles))).candidates
    assert list(map(str, candidate.terms)) == [
        "KENGOV >20200104",
        "KENOPP 20200101-20200104",
        "KEN",
    ]
    assert candidate.roles == ["KENGOV", "KENOPP", "KENJUD"]


def test_running_for_office_does_not_end_an_office(recommend):
    titles = ["Senator", "Senator", *["candidate"] * 5, "Senator"]
    (candidate,) = recommend(daily(*(f"Kenyan {t} Mira Okellan spoke." for t in titles))).candidates
    assert candidate.roles[0] == "KENGOVLEG"


@pytest.mark.parametrize(
    ("texts", "changes"),
    [
        (["Kenyan President Noah Quillon spoke."] * 4, []),
        (["Former Kenyan President Noah Quillon spoke."] * 2, []),
        (["Peruvian Judge Noah Quillon, a namesake, spoke in Peru."] * 4, []),
        (
            ["Kenyan President Noah Quillon spoke."] * 3 + ["Ex-President Noah Quillon spoke."] * 3,
            [("NOAH_QUILLON_", "KENGOV", "KENELI >20200104")],
        ),
        (
            ["US Judge Tessa B. Holloway spoke."] * 3,
            [("TESSA_B._HOLLOWAY_", None, "USAJUD 20200101-20300101")],
        ),
    ],
)
def test_changes_of_known_actors(recommend, texts, changes):
    table = recommend(daily(*texts)).changes_to_polars()
    assert table.select("name", "listed", "periods").rows() == changes


def test_frequency_tallies_the_codes_of_a_persons_articles(recommend):
    texts = ["Mira Okellan met Kenyan police and Kenyan police.", "Mira Okellan left the UN, Peru."]
    (candidate,) = recommend(daily(*texts, "UN, UN, UN."), roles="frequency").candidates
    assert candidate.roles == ["KENCOP", "IGOUNO"]


def test_propagation_reaches_through_unknown_persons(recommend):
    texts = [
        *["Mira Okellan met Noah Quillon."] * 2,
        "Mira Okellan met Ivo Marchetto.",
        "Omar Vantry met Mira Okellan.",
        "Lena Brightwater met nobody.",
    ]
    found = recommend(daily(*texts), roles="propagation")
    assert {candidate.name: candidate.roles for candidate in found.candidates} == {
        "Mira Okellan": ["KENGOV", "PERGOV"],
        "Omar Vantry": ["KENGOV", "PERGOV"],
        "Lena Brightwater": [],
    }
