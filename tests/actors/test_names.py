"""Who is found, and under which names. All persons and articles are invented."""

import pytest

from novelstream.applications.actors import Dictionary, Recommender
from novelstream.applications.actors.aliases import group_aliases, same_person
from novelstream.applications.actors.codes import Term
from novelstream.applications.actors.dictionary import Record
from novelstream.applications.actors.words import phrase
from tests.actors.invented import daily, recognise


def names(found):
    return [candidate.name for candidate in found.candidates]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Mira Okellan", "Mira J. Okellan"),
        ("Mira Okellan", "M. Okellan"),
        ("Míra Okellan", "Mira Okelan"),
        ("Yusuf al-Vantry", "Yousef Vantry"),
        ("Tim Vantry", "Timothy Vantry"),
        ("Lena Vantry", "Lena Vantry Holloway"),
        ("Omar ElVantry", "Omar El Vantry"),
    ],
)
def test_spellings_of_one_person(one, other):
    assert same_person(phrase(one), phrase(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Mira Okellan", "Omar Okellan"),
        ("Daniel Vantry", "Danielle Vantry"),
        ("Mario Vantry", "Maria Vantry"),
        ("Omar Vantry", "Omar Vantry Jr."),
        ("Omar W. Vantry", "Omar H. W. Vantry"),
        ("Omar Vantry", "Omar Vantryson"),
        ("Pak Min-su", "Pak Min-ho"),
    ],
)
def test_different_persons(one, other):
    assert not same_person(phrase(one), phrase(other))


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
def test_an_initial_does_not_join_two_persons(order):
    three = [phrase(name) for name in ("Mira Okellan", "Moses Okellan", "M. Okellan")]
    groups = group_aliases(three[place] for place in order)
    assert not any(three[0] in group and three[1] in group for group in groups)


def test_a_bare_surname_counts_for_its_only_bearer_in_the_article(dictionary):
    recommender = Recommender(dictionary, recognise)
    recommender.process(
        daily(
            "Mira Okellan's plan failed, and Okellan left.",
            "Mira Okellan and Omar Okellan met. Then Okellan left.",
        )
    )
    counted = recommender.archive.sightings.filter(personal=True).select("name", "mentions")
    assert counted.rows() == [("Mira Okellan", 2), ("Mira Okellan", 1), ("Omar Okellan", 1)]
    assert names(recommender.recommend()) == ["Mira Okellan", "Omar Okellan"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("On Monday US Secretary of State Zed Ambrey spoke.", "Zed Ambrey"),
        (
            "They met the President of Peru Zed Q. Ambrey there, and Mr Zed Q. Ambrey.",
            "Zed Q. Ambrey",
        ),
        ("Then Sen. Zed van der Ambrey spoke.", "Zed van der Ambrey"),
        ("President Zed Ambrey d'Orr spoke.", "Zed Ambrey d'Orr"),
        ("Prime Minister Pak Min-su spoke.", "Pak Min-su"),
        ("The Minister of Foreign Relations Zed Ambrey spoke.", "Zed Ambrey"),
        ("They met Peru's trade minister, Zed Ambrey.", "Zed Ambrey"),
        ("Zed Okellan, the acting mayor, spoke.", "Zed Okellan"),
        ("They held Omar Sheikh Vantry.", "Omar Sheikh Vantry"),
        ("The crowd cheered King Zedrik.", "King Zedrik"),
        ("A Mira Okellan-led bloc cheered Mira Okellan and Ms Okellan.", "Mira Okellan"),
    ],
)
def test_titles_are_cut_off_and_show_names_that_the_recogniser_missed(recommend, text, name):
    assert names(recommend(daily(text))) == [name]


@pytest.mark.parametrize(
    ("spellings", "aliases"),
    [
        (["Zed Ambrey"] * 3 + ["Zed Ambrey Lorn"] * 2, ["Zed Ambrey Lorn", "Zed Ambrey"]),
        (["Zed Ambrey"] * 5 + ["Zed Ambrey Lorn"] * 2, ["Zed Ambrey", "Zed Ambrey Lorn"]),
        (["Zed Ambrey"] * 2 + ["Zed Ambrey Live"], ["Zed Ambrey"]),
        (["Zed Q. Ambrey"] * 3 + ["Zed Ambrey"] * 2, ["Zed Ambrey", "Zed Q. Ambrey"]),
        (["Z. Ambrey", "Zed Ambrey"], ["Zed Ambrey", "Z. Ambrey"]),
    ],
)
def test_a_person_is_listed_under_the_fullest_name_in_regular_use(recommend, spellings, aliases):
    (candidate,) = recommend(daily(*(f"Senator {name} spoke." for name in spellings))).candidates
    assert candidate.aliases == aliases


def test_a_name_tagged_once_is_counted_where_it_was_missed(dictionary):
    recommender = Recommender(dictionary, lambda texts: [recognise(texts)[0], [], []])
    recommender.process(daily(*["Crowds cheered Mira Okellan at Green Gate."] * 3))
    (candidate,) = recommender.recommend().candidates
    assert (candidate.name, len(candidate.dates)) == ("Mira Okellan", 3)


def test_a_party_or_place_tagged_as_a_person_is_left_out(recommend):
    texts = ["Lena Brightwater leader Mira Okellan spoke.", "Fighting in Omar Vantry went on."]
    assert names(recommend(daily(*texts))) == ["Mira Okellan"]


def test_known_persons_are_left_out_and_near_misses_are_flagged(recommend):
    found = recommend(
        daily("Noah Quillon, Ivo Marchetto and Tessa Holloway met President Quillon.")
    )
    assert [(one.name, one.resembles) for one in found.candidates] == [
        ("Tessa Holloway", ["TESSA_B._HOLLOWAY_"])
    ]


def test_a_known_name_that_the_recogniser_cuts_short_is_no_candidate():
    known = Dictionary([Record("MIRA_OKELLAN_D'ORR_", 1, 1, terms=[Term("KENGOV")])])
    recommender = Recommender(known, recognise)
    recommender.process(daily("They met President Mira Okellan d'Orr and Omar Vantry."))
    assert names(recommender.recommend()) == ["Omar Vantry"]
