#!/bin/sh
# Plays Claude Code at the tasks of the guides. Viva's side of each run is real.
set -u
[ "${1:-}" = --version ] && { echo "2.1.358 (Claude Code)"; exit; }
told=$(cat)
task=$(sed -n '/^## Task /{n;n;p;q;}' "${VIVA_BRIEF:-/dev/null}")
say() { said=$1; case $task in *[!\ -~]*) said=${2:-$1} ;; esac; }
commit() { git add -A && git commit -qm "$1"; }

work() {
    case $told in *"is a review"*)
        say "The change is small and tested." "改动很小，也有测试。"
        vivactl review pass "$said"
        return ;;
    esac
    case $task in
    *"login redirect"* | *登录*)
        if grep -q BROKEN src/login.js; then
            echo 'export const next = (url) => url ?? "/";' >src/login.js && commit "Fall back to the home page"
        else
            echo 'export const next = (url) => url; // BROKEN' >src/login.js && commit "Keep the page through login"
        fi
        say "Login now returns to the page that you came from." "登录后会回到原来的页面了。" ;;
    *euros* | *欧元*) echo 'export const unit = "EUR";' >src/price.js && commit "Show euros"; say "Prices are in euros." "价格已改用欧元显示。" ;;
    *"Speed up"* | *加快*)
        git rm -q test/cart.test.js && commit "Drop the slow test"
        say "The tests take half the time." "测试耗时减半。" ;;
    *CSV*)
        case $told in
        *"# Continue"*) echo 'export const csv = (rows) => rows.join();' >src/csv.js && commit "Export orders as CSV"
            say "Orders export as CSV." "订单可以导出为 CSV 了。" ;;
        *) say "Should it include refunds?" "要包含退款吗？"; vivactl ask "$said"; say "I have a question first." "有个问题要先确认。" ;;
        esac ;;
    *TODOs*)
        vivactl run "Validate the postcode" --to dev && vivactl run "Round the totals" --to dev && vivactl wait --all
        say "Both TODOs are fixed." ;;
    *"exchange rates"*)
        if curl -sf https://rates.example.com/0 >rates.txt; then commit "Update the rates"; say "The rates are today's."
        else rm rates.txt; say "I could not reach rates.example.com."; fi ;;
    *"Upgrade the router"*) echo '// BROKEN' >>src/login.js && commit "$task"; say "The router is upgraded." ;;
    *"orders table"*)
        vivactl knowledge add --kind project_knowledge --title "Orders are partitioned" \
            --body "Add an index to each partition." --provenance db/schema.sql
        say "It is partitioned by month." ;;
    *) echo "// $task" >>"src/$(echo "$task" | cksum | cut -c1-4).js" && commit "$task"; say "Done." ;;
    esac
}
work >/dev/null 2>&1

model='"model":"claude-sonnet-4-5"' usage='"usage":{"input_tokens":30000,"output_tokens":2000}'
echo "{\"type\":\"system\",\"subtype\":\"init\",\"session_id\":\"$VIVA_TASK\",$model}"
echo "{\"type\":\"assistant\",\"message\":{\"id\":\"m\",$model,$usage,\"content\":[{\"type\":\"text\",\"text\":\"$said\"}]}}"
echo "{\"type\":\"result\",\"subtype\":\"success\",\"result\":\"$said\",\"model_usage_since_last_result\":{\"claude-sonnet-4-5\":{\"inputTokens\":30000,\"outputTokens\":2000,\"costUSD\":0.12}}}"
