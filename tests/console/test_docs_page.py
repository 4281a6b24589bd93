def test_the_api_docs_open_and_make_no_outside_request(api, page):
    page.goto(f"{api.base_url}/docs")
    page.get_by_text("/forecast/day-ahead", exact=True).last.click()
    page.get_by_text("412.3").first.wait_for()
    assert page.faults == []
